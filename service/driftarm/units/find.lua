#!lua flags=no-writes
-- Returns a unit's decisions in the log, the ids of those that are open, its number of sticky keys, and its exposures.
-- include units/held
return {(logged()), find(open_key, '', most), #sticky_keys(), unexpired(caps_key)}
