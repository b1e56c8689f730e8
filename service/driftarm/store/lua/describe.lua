#!lua flags=no-writes
-- A bandit's backlog, for how many milliseconds the oldest of it has waited, and the fields of its meta hash.
-- include bandit
local since = NOW
local entry = redis.call('XRANGE', STREAM, '-', '+', 'COUNT', 1)[1]
if entry then since = math.min(since, 1000 * string.match(entry[1], '%d+')) end
since = math.min(since, redis.call('ZRANGE', CLOSING, 0, 0, 'WITHSCORES')[2] or since)
return {backlog(), (NOW - since) / 1000, redis.call('HGETALL', META)}
