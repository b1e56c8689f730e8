#!lua flags=no-writes
-- Returns a unit's decisions in the log, the ids of those that are open and their times, its number of sticky keys,
-- and its exposures.
-- include units/held
local ids, times = find(open_key, '', most)
return {(logged()), ids, times, #sticky_keys(), unexpired(caps_key)}
