#!lua
-- Record decisions, and join rewards and activations to them, for all the requests a worker has in flight.
-- ARGV: the backlog limit; the calls, as MessagePack; and each decision's draw, ticket, request and slots' tickets,
-- concatenated.
-- Returns the snapshot id, any counts of the groups and, for each call, its outcome or {outcome, detail}. If the records are large, it
-- stops early, and the caller sends again the calls that have no outcome.
-- include bandit
local revision, snapshot_id, packed_groups, longest_delay =
  unpack(redis.call('HMGET', META, 'revision', 'token', 'groups', 'longest_delay'))
if not revision then return nil end
-- include records
-- include vector_length
-- include groups

local MAX_REWARDS, MAX_RECENT, MAX_BYTES = 1000, 200, 4 * 2 ^ 20
-- A full backlog stops new decisions, which bounds it. A recorded decision always takes its reward.
local overloaded = backlog() + redis.call('ZCOUNT', EXPIRING, '-inf', NOW) >= tonumber(ARGV[1])
local counts = {decisions = 0, rewards = 0, rewarded = 0, refused = 0, refused_late = 0, out_of_range = 0}
local delay, stray_id = 0, nil  -- of the slowest reward, and of the last for an unknown decision
local actions, deadlines = {}, {}
local handle = {}

local taken = 0
local function take(length)
  taken = taken + length
  return string.sub(ARGV[3], taken - length + 1, taken)
end

local groups
local function count_split(split)
  if not split then return end
  groups = groups or unpack_groups(packed_groups)
  add_to_groups(groups, split)
end

-- A worker decides as if the key had what it last saw there, which at first is nothing. If it was wrong, it is
-- told, and decides again. So of two replicas that race, one wins and the other repeats its action.
local function stuck_action(key)
  return (tonumber(redis.call('ZSCORE', STICKY_ENDS, key)) or 0) > NOW and redis.call('HGET', STICKY, key) or ''
end

function handle.decide(call, record)
  local draw, ticket, request = take(call.lengths[1]), take(call.lengths[2]), take(call.lengths[3])
  local extra = call.deferred and call.split and {split = call.split}
  if call.slots then
    extra = extra or {}
    extra.head, extra.slots, ticket = ticket, {}, false
    for i, slot in ipairs(call.slots) do
      extra.slots[i] = {
        id = slot[1], action = slot[2], ticket = take(slot[3]), void = false, rewards = {}, count = 0, total = 0,
      }
    end
  end
  if record then
    if record.deadline <= NOW then return 'id_reserved' end
    if record.fingerprint ~= call.fingerprint then return 'id_in_use' end
    return {'repeat', record.draw}
  end
  if call.revision ~= revision then return 'stale' end
  if call.expires and call.expires < NOW then return 'stale' end  -- its stored actions may have been pruned
  local sticky = call.sticky
  local stuck = sticky and stuck_action(sticky.key)
  if sticky and stuck ~= sticky.seen then return {'sticky', stuck} end
  if overloaded then return 'overloaded' end
  local wrong_length = check_vector_length(call.vector_length)
  if wrong_length then return wrong_length end

  if sticky and sticky.new then
    redis.call('HSET', STICKY, sticky.key, sticky.new)
    redis.call('ZADD', STICKY_ENDS, NOW + sticky.microseconds, sticky.key)
  end
  if not call.deferred then count_split(call.split) end
  local deadline = NOW + rules.window
  write_record(call.id, {
    fingerprint = call.fingerprint, action = call.action, draw = draw, ticket = ticket,
    deadline = deadline, window = rules.window, silence = rules.silence or false, sums = rules.sums,
    bounds = call.bounds or false, active = not call.deferred, void = false,
    rewards = {}, count = 0, total = 0, logged_at = log('decision', cmsgpack.pack(NOW, call.id) .. draw, request),
    extra = extra,
  })
  for _, slot in ipairs(extra and extra.slots or {call}) do
    counts.decisions = counts.decisions + 1
    if #actions < MAX_RECENT then actions[#actions + 1] = slot.action end
  end
  deadlines[#deadlines + 1] = rules.silence and deadline or deadline + rules.window
  deadlines[#deadlines + 1] = call.id
  return 'accepted'
end

-- With a default reward, every decision is learned only when its window closes. Learning clicks sooner than
-- non-clicks would favour the actions whose feedback is fast.
local function accept(id, record)
  if not record.silence then release(record) end
  write_record(id, record)
  return {'accepted', NOW - (record.deadline - record.window)}
end

local function unmatched(outcome)
  counts.refused = counts.refused + 1
  return outcome
end

local function slot_named(call, record)
  local slots = slots_of(record)
  if not call.slot and #slots == 1 then return slots[1] end
  for _, slot in ipairs(slots) do
    if call.slot and slot.id == call.slot or not call.slot and slot.action == call.action then return slot end
  end
end

function handle.reward(call, record)
  if not record then
    stray_id = call.id
    return unmatched('unknown_decision')
  end
  local slot = slot_named(call, record)
  if not slot then return (call.slot or call.action) and 'unknown_slot' or 'slot_required' end
  local key = not record.sums and '' or call.reward_id
  local earlier = key and slot.rewards[key]
  local mismatch = slot.void or (call.action and call.action ~= slot.action)
  if earlier == call.reward and not mismatch then return 'duplicate' end
  if record.deadline <= NOW then
    counts.refused_late = counts.refused_late + 1
    return unmatched('window_closed')
  end
  if mismatch then
    slot.void = slot.ticket ~= false
    write_record(call.id, record)
    return 'action_mismatch'
  end
  if earlier then return 'reward_conflict' end
  if slot.count >= MAX_REWARDS then return 'too_many_rewards' end
  local total, bounds = slot.total + call.reward, record.bounds
  if bounds and (total < bounds[1] or total > bounds[2]) then
    counts.out_of_range = counts.out_of_range + 1
    return {'reward_out_of_range', string.format('[%g, %g]', bounds[1], bounds[2])}
  end

  if key then slot.rewards[key] = call.reward end
  if slot.count == 0 then counts.rewarded = counts.rewarded + 1 end
  slot.count, slot.total = slot.count + 1, total
  counts.rewards = counts.rewards + 1
  delay = math.max(delay, NOW - (record.deadline - record.window))
  return accept(call.id, record)
end

function handle.activate(call, record)
  if not record then return 'unknown_decision' end
  if record.active then return 'duplicate' end
  if record.deadline <= NOW then return 'window_closed' end
  record.active = true
  count_split(record.extra and record.extra.split)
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
  if bytes_read > MAX_BYTES then break end
end

if #actions > 0 then
  redis.call('ZADD', rules.silence and CLOSING or EXPIRING, unpack(deadlines))
  if redis.call('LPUSH', RECENT, unpack(actions)) > MAX_RECENT then
    redis.call('LTRIM', RECENT, 0, MAX_RECENT - 1)
  end
end
for field, amount in pairs(counts) do count_up(field, amount) end
if delay > (tonumber(longest_delay) or 0) then redis.call('HSET', META, 'longest_delay', string.format('%d', delay)) end
if stray_id then redis.call('HSET', META, 'stray_id', stray_id) end
if groups then
  packed_groups = cmsgpack.pack(groups)
  redis.call('HSET', META, 'groups', packed_groups)
end
close_log()
return {snapshot_id, packed_groups or '', outcomes}
