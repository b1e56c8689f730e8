#!lua
-- Create or reconfigure a bandit, provided that its revision is still the one the caller saw.
-- include bandit
local seen, mode, config, rules, revision, token, format, status = unpack(ARGV)
local current, stored, decisions, learned =
  unpack(redis.call('HMGET', META, 'revision', 'config', 'decisions', 'learned'))
if (current or '') ~= seen then return 'raced' end
if mode == 'reset_if_unused' and (decisions or learned or backlog() > 0) then return 'in_use' end
-- Callers may put their configuration at each start. A new revision would turn back the decisions in flight.
if mode == 'keep' and stored == config then return 'done' end

if mode ~= 'keep' then
  redis.call('UNLINK', unpack(KEYS))
  redis.call('HSET', META, 'generation', revision, 'token', token, 'format', format, 'status', status)
end
redis.call('HSET', META, 'config', config, 'rules', rules, 'revision', revision)
if cmsgpack.unpack(rules).log_bytes == 0 then redis.call('UNLINK', LOG) end
return 'done'
