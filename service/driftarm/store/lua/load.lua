#!lua flags=no-writes
-- A bandit's configuration, and the parts of its snapshot that changed since the token in ARGV[1].
-- For a token that is not in the history (too old, or lost in a failover), all the parts.
-- include bandit
local format, config, revision, token = unpack(
  redis.call('HMGET', META, 'format', 'config', 'revision', 'token'))
if not config then return nil end

local since = redis.call('ZSCORE', HISTORY, ARGV[1])
local whole, parts = token ~= ARGV[1] and not since, {}
if whole then
  parts = redis.call('HGETALL', SNAPSHOT)
elseif since then
  for _, part in ipairs(redis.call('ZRANGE', CHANGES, '(' .. since, '+inf', 'BYSCORE')) do
    parts[#parts + 1] = part
    parts[#parts + 1] = redis.call('HGET', SNAPSHOT, part) or ''
  end
end
return {format, config, revision, token, whole and 1 or 0, parts}
