#!lua flags=allow-oom
-- Bring a partition up to its home, provided that its revision is still the one the caller saw. An empty
-- revision means that it is to go. Returns the revision that it has now; and 1 if there was no partition, and
-- nothing to fill it with.
-- KEYS: the partition's, and then any that a restore or a migration has staged for this generation.
-- include log/entries
local seen, revision, generation, snapshot_id, partitions, log_bytes, log_age = unpack(ARGV)
local own = #KEYS / 2

if redis.call('TYPE', PARTITION).ok ~= 'hash' then redis.call('DEL', PARTITION) end
local current, old_generation, log_id, old_log_bytes, most =
  unpack(redis.call('HMGET', PARTITION, 'revision', 'generation', 'log_id', 'log_bytes', 'most_partitions'))
if (current or '') ~= seen then return {current or '', 0} end

local is_staged = redis.call('EXISTS', KEYS[own + 1]) == 1
if revision == '' or is_staged or (old_generation and old_generation ~= generation) then
  -- A restore keeps the log, since that is what a bad day is repaired from. Readers' cursors stay good.
  local keeps_log = is_staged and redis.call('TYPE', LOG).ok == 'stream' and redis.call('XLEN', LOG) > 0
  -- What has been spent stays spent. So only a bandit with no budgets takes those of a backup.
  local keeps_budgets = revision ~= '' and redis.call('TYPE', BUDGETS).ok == 'hash'
  local kept = {[LOG] = keeps_log, [UNIT_LOG] = keeps_log, [UNIT_HEADS] = keeps_log, [FOLLOWERS] = keeps_log,
    [BUDGETS] = keeps_budgets, [ACCOUNTS] = keeps_budgets, [REVIEWS] = keeps_budgets, [VISITS] = keeps_budgets}
  for i = 1, own do
    local key, staged = KEYS[i], KEYS[own + i]
    redis.call('UNLINK', kept[key] and staged or key)
    if redis.call('EXISTS', staged) == 1 then redis.call('RENAME', staged, key) end
  end
  if revision == '' then return {revision, 0} end
  if keeps_log and log_id then redis.call('HSET', PARTITION, 'log_id', log_id) end
end

redis.call('HSET', PARTITION, 'revision', revision, 'generation', generation, 'snapshot_id', snapshot_id,
  'partitions', partitions, 'most_partitions', math.max(most or 1, partitions), 'log_bytes', log_bytes, 'log_age', log_age)
redis.call('HSETNX', PARTITION, 'log_id', generation)

local last = redis.call('XREVRANGE', LOG, '+', '-', 'COUNT', 1)[1]
if last then
  redis.call('HSET', PARTITION, 'log_end', integer(end_of(last)))
  if log_bytes ~= old_log_bytes then trim_log(end_of(last) - log_bytes) end
end
return {revision, (current or is_staged) and 0 or 1}
