#!lua flags=allow-oom
-- Start the measurement of lift afresh. ARGV: a new revision, which makes every worker see the new epoch. Returns that.
-- include bandits/receipts
-- include bandits/revision
-- include timeline/marks
if redis.call('EXISTS', META) == 0 then return nil end
return once(RECEIPTS, function()
  redis.call('HINCRBY', META, 'epoch', 1)
  redis.call('HSET', META, 'revision', marked(ARGV[1]))
  redis.call('HDEL', META, 'risks', 'lift', 'lift_due')
  redis.call('UNLINK', COHORTS, UNITS)
  mark('lift_reset')
  return ARGV[1]
end)
