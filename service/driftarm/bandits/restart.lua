#!lua
-- Ask for a restart. It travels through the stream, so it takes effect after the rewards accepted so far.
-- Returns the id of its entry there.
-- include bandits/receipts
-- include join/stream
if redis.call('EXISTS', PARTITION) == 0 then return nil end
return once(RESTARTS, function()
  local entry_id = queue_for_learner('')
  redis.call('HSET', PARTITION, 'restart_queued', (string.match(entry_id, '%d+')))
  return entry_id
end)
