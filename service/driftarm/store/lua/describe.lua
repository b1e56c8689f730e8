#!lua flags=no-writes
-- Returns the size of a bandit's backlog, the age of its oldest entry in milliseconds, and the meta hash.
-- A key of the wrong type gives a meta hash that says so, since an error would look like an outage.
-- include bandit
for key, kind in pairs({[META] = 'hash', [STREAM] = 'stream', [CLOSING] = 'zset'}) do
  local found = redis.call('TYPE', key).ok
  if found ~= kind and found ~= 'none' then return {0, 0, {'wrong_type', key}} end
end
local since = NOW
local entry = redis.call('XRANGE', STREAM, '-', '+', 'COUNT', 1)[1]
if entry then since = math.min(since, 1000 * string.match(entry[1], '%d+')) end
since = math.min(since, redis.call('ZRANGE', CLOSING, 0, 0, 'WITHSCORES')[2] or since)
return {backlog(), (NOW - since) / 1000, redis.call('HGETALL', META)}
