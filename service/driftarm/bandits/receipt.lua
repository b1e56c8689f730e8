#!lua flags=allow-oom
-- Returns 0 unless this request has been acted on. If ARGV[1] is 1 it now counts as that, though it changes nothing.
-- include bandits/receipts
return once(RECEIPTS, function() return ARGV[1] == '1' and 1 end)
