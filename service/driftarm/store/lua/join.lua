#!lua
-- Record decisions, and join rewards and activations to them, for all the requests a worker has in flight.
-- ARGV: the backlog limit, the calls as MessagePack, then the draw and the ticket of each decision.
-- Returns the snapshot's token and, for each call, its outcome or {outcome, detail}.
local revision, token, packed_rules, vector_length = unpack(
  redis.call('HMGET', META, 'revision', 'token', 'rules', 'vector_length'))
if not revision then return nil end

local MAX_REWARDS = 1000
local rules = cmsgpack.unpack(packed_rules)
local overloaded = backlog() + redis.call('ZCOUNT', EXPIRING, '-inf', NOW) >= tonumber(ARGV[1])
local next_argument, decisions, rewards = 3, 0, 0
local handle = {}

function handle.decide(call, record)
  local draw, ticket = ARGV[next_argument], ARGV[next_argument + 1]
  next_argument = next_argument + 2
  if record then
    if record.deadline <= NOW then return 'id_reserved' end
    if record.fingerprint ~= call.fingerprint then return 'id_in_use' end
    return {'repeat', record.draw}
  end
  if call.revision ~= revision then return 'stale' end
  if overloaded then return 'overloaded' end
  if call.vector_length > 0 then
    if not vector_length then
      vector_length = call.vector_length
      redis.call('HSET', META, 'vector_length', vector_length)
    elseif tonumber(vector_length) ~= call.vector_length then
      return {'vector_length', tonumber(vector_length)}
    end
  end

  local deadline = NOW + rules.window
  write_record(call.id, {
    fingerprint = call.fingerprint, action = call.action, draw = draw, ticket = ticket,
    deadline = deadline, window = rules.window, silence = rules.silence or false, sums = rules.sums,
    bounds = call.bounds or false, active = not call.deferred, void = false,
    rewards = {}, count = 0, total = 0,
  })
  if rules.silence then
    redis.call('ZADD', CLOSING, deadline, call.id)
  else
    redis.call('ZADD', EXPIRING, deadline + rules.window, call.id)
  end
  decisions = decisions + 1
  return 'accepted'
end

-- Where silence counts, all waits for the window to close: learning clicks sooner than non-clicks would
-- favour the actions whose feedback is fast.
local function accept(id, record)
  if not record.silence then release(record) end
  write_record(id, record)
  return 'accepted'
end

function handle.reward(call, record)
  if not record then return 'unknown_decision' end
  local key = not record.sums and '' or call.reward_id
  local earlier = key and record.rewards[key]
  local mismatch = record.void or (call.action and call.action ~= record.action)
  if earlier == call.reward and not mismatch then return 'duplicate' end
  if record.deadline <= NOW then return 'window_closed' end
  if mismatch then
    record.void = record.ticket ~= false
    write_record(call.id, record)
    return 'action_mismatch'
  end
  if earlier then return 'reward_conflict' end
  if record.count >= MAX_REWARDS then return 'too_many_rewards' end
  local total, bounds = record.total + call.reward, record.bounds
  if bounds and (total < bounds[1] or total > bounds[2]) then
    return {'reward_out_of_range', string.format('[%g, %g]', bounds[1], bounds[2])}
  end
  if overloaded then return 'overloaded' end

  if key then record.rewards[key] = call.reward end
  record.count, record.total = record.count + 1, total
  rewards = rewards + 1
  return accept(call.id, record)
end

function handle.activate(call, record)
  if not record then return 'unknown_decision' end
  if record.active then return 'duplicate' end
  if record.deadline <= NOW then return 'window_closed' end
  record.active = true
  return accept(call.id, record)
end

local outcomes = {}
for i, call in ipairs(cmsgpack.unpack(ARGV[2])) do
  local record = read_record(call.id)
  if record and record.deadline + record.window <= NOW and redis.call('ZREM', EXPIRING, call.id) == 1 then
    redis.call('HDEL', RECORDS, call.id)  -- its time is up, though no learner has swept it yet
    record = nil
  end
  outcomes[i] = handle[call.kind](call, record)
end
count_up('decisions', decisions)
count_up('rewards', rewards)
return {token, outcomes}
