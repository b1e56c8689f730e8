#!lua flags=allow-oom
-- Create or reconfigure a bandit, provided that its revision is still the one the caller saw.
-- The mode is `keep` (what was learned stays), `reset`, or `reset_if_unused`.
-- It runs even when Redis is full, since a smaller log or a reset is the remedy.
-- include bandit
-- include catalogue_keys
-- include marks
local seen, mode, config, rules, revision, snapshot_id, format, status, changes = unpack(ARGV)
local current = redis.call('HGET', META, 'revision')
if (current or '') ~= seen then return 'raced' end
if mode == 'reset_if_unused' and in_use() then return 'in_use' end

if mode ~= 'keep' then
  redis.call('UNLINK', unpack(KEYS, 1, current and FIRST_CATALOGUE_KEY - 1 or #KEYS))  -- a reset keeps the catalogue
  redis.call('HSET', META, 'generation', revision, 'token', snapshot_id, 'format', format, 'status', status)
end
redis.call('HSETNX', META, 'salt', snapshot_id)
redis.call('HSET', META, 'config', config, 'rules', rules, 'revision', marked(revision))
local log_start = (redis.call('HGET', META, 'log_end') or 0) - cmsgpack.unpack(rules).log_bytes
if log_start > 0 then redis.call('XTRIM', LOG, 'MINID', string.format('%d', log_start)) end
if cmsgpack.unpack(rules).log_bytes == 0 then redis.call('UNLINK', LOG) end
if current then mark(mode == 'keep' and 'config' or 'reset', changes) end
return 'done'
