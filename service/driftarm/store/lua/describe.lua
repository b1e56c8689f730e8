#!lua flags=no-writes
-- Returns the size of a bandit's backlog, the age of its oldest entry in milliseconds, and the meta hash,
-- with the timeline's `activity` among its fields.
-- A key of the wrong type gives a meta hash that says so, since an error would look like an outage.
-- include bandit
for key, kind in pairs({[META] = 'hash', [STREAM] = 'stream', [CLOSING] = 'zset', [TIMELINE] = 'hash'}) do
  local found = redis.call('TYPE', key).ok
  if found ~= kind and found ~= 'none' then return {0, 0, {'wrong_type', key}} end
end
local since = NOW
local entry = redis.call('XRANGE', STREAM, '-', '+', 'COUNT', 1)[1]
if entry then since = math.min(since, 1000 * string.match(entry[1], '%d+')) end
since = math.min(since, redis.call('ZRANGE', CLOSING, 0, 0, 'WITHSCORES')[2] or since)
local meta, activity = redis.call('HGETALL', META), redis.call('HGET', TIMELINE, 'activity')
if #meta > 0 and activity then
  table.insert(meta, 'activity')
  table.insert(meta, activity)
end
return {backlog(), (NOW - since) / 1000, meta}
