#!lua flags=no-writes
-- The marks of both rings, in no order.
-- include bandit
-- include marks
local slots = {}
for i = 1, MARKS do slots[i], slots[MARKS + i] = 'marks:' .. i - 1, 'restarts:' .. i - 1 end
return redis.call('HMGET', TIMELINE, unpack(slots))
