#!lua flags=no-writes
-- Returns the size of a bandit's backlog, the age of its oldest entry in milliseconds, and the meta hash.
-- include bandit
local since = NOW
local entry = redis.call('XRANGE', STREAM, '-', '+', 'COUNT', 1)[1]
if entry then since = math.min(since, 1000 * string.match(entry[1], '%d+')) end
since = math.min(since, redis.call('ZRANGE', CLOSING, 0, 0, 'WITHSCORES')[2] or since)
return {backlog(), (NOW - since) / 1000, redis.call('HGETALL', META)}
