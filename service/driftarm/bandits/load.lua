#!lua flags=no-writes
-- A bandit's configuration and roll-out, and the parts of its snapshot that changed since the snapshot id in ARGV[1].
-- If that id is not in the history (too old, or lost in a failover), all the parts are returned.
local format, config, revision, snapshot_id = unpack(
  redis.call('HMGET', META, 'format', 'config', 'revision', 'snapshot_id'))
if not config then return nil end

local since = redis.call('ZSCORE', HISTORY, ARGV[1])
local whole, parts = snapshot_id ~= ARGV[1] and not since, {}
if whole then
  parts = redis.call('HGETALL', SNAPSHOT)
elseif since then
  for _, part in ipairs(redis.call('ZRANGE', CHANGES, '(' .. since, '+inf', 'BYSCORE')) do
    parts[#parts + 1] = part
    parts[#parts + 1] = redis.call('HGET', SNAPSHOT, part) or ''
  end
end
return {format, config, revision, snapshot_id, whole and 1 or 0, parts,
  redis.call('HMGET', META, 'salt', 'epoch', 'risks'), redis.call('HGET', META, 'repartitioning')}
