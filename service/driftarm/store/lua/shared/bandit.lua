-- The keys of one bandit, which `keys.py` describes.
local META, RECORDS, CLOSING, EXPIRING, STREAM, SNAPSHOT,
  CHANGES, HISTORY, LEASE, LOG, RECENT, TIMELINE, IMPORTS, STICKY, STICKY_ENDS, CHECKPOINTS = unpack(KEYS)
-- include clock

-- The rewards in the stream, and the closed windows that are about to join them.
local function backlog()
  return redis.call('XLEN', STREAM) + redis.call('ZCOUNT', CLOSING, '-inf', NOW)
end

-- Whether replacing the bandit would lose anything. `BanditInfo.in_use` is the same rule in Python.
local function in_use()
  local decisions, learned = unpack(redis.call('HMGET', META, 'decisions', 'learned'))
  return decisions or learned or backlog() > 0
end

local function count_up(field, amount)
  if amount > 0 then redis.call('HINCRBY', META, field, amount) end
end

-- An imported decision is given no action, which keeps it out of the dashboard's figures.
local function queue_for_learner(ticket, reward, action)
  redis.call('XADD', STREAM, '*', 'ticket', ticket, 'reward', cmsgpack.pack(reward),
    action and 'action' or 'imported', action or '')
end
