#!lua flags=allow-oom
-- Create or reconfigure a bandit, provided that its revision is still the one the caller saw. Returns the new one if so.
-- It runs even when Redis is full, since a smaller log or a reset is the remedy.
-- include bandits/receipts
-- include bandits/revision
-- include timeline/marks
local seen, keeps_learning, config, revision, snapshot_id, format, status, changes, repartitioning = unpack(ARGV)

return once(RECEIPTS, function()
  local current = redis.call('HGET', META, 'revision')
  if (current or '') ~= seen then return false end

  if keeps_learning == '0' then
    redis.call('UNLINK', META, SNAPSHOT, CHANGES, HISTORY, LEASE, TIMELINE, CHECKPOINTS, COHORTS, UNITS)
    if not current then redis.call('UNLINK', CATALOGUE, ACTIONS, ACTION_IDS, ACTION_CHANGES, OLD_ACTIONS) end
    redis.call('HSET', META, 'generation', revision, 'snapshot_id', snapshot_id, 'salt', snapshot_id,
      'format', format, 'status', status)
  end
  redis.call('HSET', META, 'config', config, 'repartitioning', repartitioning, 'revision', marked(revision))
  if redis.call('HEXISTS', META, 'lift') == 1 then redis.call('HSET', META, 'lift_due', 0) end
  if current then mark(keeps_learning == '1' and 'config' or 'reset', changes) end
  return revision
end)
