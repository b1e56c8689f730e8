-- Store decisions and their outcomes, for all the requests that a worker has in flight. This knows none of the
-- rules: a worker reduces a record, and what that gives is stored if the record is still as the worker saw it.
-- ARGV: the backlog limit; the calls, as MessagePack; and their attachments, end to end. `calls.py` has both.
-- Returns a `Replies`. If the records are large it stops early, and the caller sends the other calls again.
local revision, snapshot_id, budgets_version, was_too_large, partitions =
  unpack(redis.call('HMGET', PARTITION, 'revision', 'snapshot_id', 'budgets_version', 'too_large', 'partitions'))
if not revision then return nil end
partitions = tonumber(partitions) or 1
-- include log/writing
-- include join/giving_way
-- include join/records
-- include join/by_key
-- include join/stream
-- include join/vector_length
-- include budgets/ledger
-- include redis/primary
local MAX_RECENT, MAX_BYTES = 200, 4 * 2 ^ 20

-- A full backlog stops new decisions, which bounds it. A recorded decision always takes its reward.
-- There is no need to count the windows that have closed, while it would not be full even if all of them had.
local room = ARGV[1] - redis.call('ZCOUNT', EXPIRING, '-inf', NOW)
local overloaded = redis.call('XLEN', STREAM) + redis.call('ZCARD', CLOSING) >= room and backlog() >= room
local too_large, shed = nil, 0
local counts, event_totals, dictionary_ends, actions, visits, stray_id = {}, {}, {}, {}, {}, nil
local bytes_read, taken, last_without_baseline = 0, 0, nil
local handle = {}

local function take_attachments(lengths)
  local attachments = {}
  for i, length in ipairs(lengths) do
    attachments[i] = string.sub(ARGV[3], taken + 1, taken + length)
    taken = taken + length
  end
  return attachments
end

local function count(name, amount)
  if amount > 0 then counts[name] = (counts[name] or 0) + amount end
end

local function note_visit(visit, time)
  if visit then visits[#visits + 1], visit[1] = visit, time / 1e6 end
end

-- They share an entry of the stream, which comes before any lesson that follows them.
local function queue_visits()
  if #visits > 0 then queue_for_learner(cmsgpack.pack({visits = visits})) end
  visits = {}
end

local function read_record(id)
  local record = redis.call('HGET', RECORDS, id)
  if not record then return nil end
  bytes_read = bytes_read + #record
  if (tonumber(redis.call('ZSCORE', EXPIRING, id)) or math.huge) > NOW then return record end
  forget({id})  -- its time is up, though no learner has swept it yet
end

local function held(id, record)
  return {'held', seen(id, record)}
end

-- Whether the id's record is in the first partition, though this is its place. See `placing.py`.
local function is_forwarded(id)
  return partitions > 1 and unexpired('id:' .. id) ~= ''
end

-- Each record has one timer: either it falls due, or it expires.
local function set_timer(call, time)
  local score = time + (call.due or call.expires) + (call.stratum or 0) * STRATUM
  redis.call('ZADD', call.due and CLOSING or EXPIRING, integer(score), call.id)
end

-- A dictionary lasts as long as any record that needs it.
local function keep_dictionary(id, dictionary, ends)
  if not dictionary_ends[id] then redis.call('HSETNX', DICTIONARIES, id, dictionary) end
  dictionary_ends[id] = math.max(dictionary_ends[id] or 0, ends)
end

-- The lesson, with what its trial had earned before it in place of its last field, which is nil.
local function add_to_trial(lesson, key, change, lasts)
  local total = tonumber(redis.call('HGET', STICKY, key))
  keep_until(NOW + lasts, key, string.format('%.17g', (total or 0) + change))
  return total and string.sub(lesson, 1, -2) .. cmsgpack.pack(total) or lesson
end

-- Why a worker must decide again, if it must. It decides as if the sticky key had what it last saw there, which at
-- first is nothing, and is told if it was wrong. So of two replicas that race, one wins and the other repeats its
-- action. Budgets and caps work in the same way.
local function objection(call, record, attachments)
  if record then return held(call.id, record) end
  if call.revision ~= revision or (call.before and call.before <= NOW) then return 'stale' end
  if is_forwarded(call.id) then return 'forwarded' end
  local stuck = call.sticky and unexpired(call.sticky.key)
  if stuck and stuck ~= attachments[1] then return {'sticky', stuck} end
  if call.premises and not still_holds(call.premises, attachments[7]) then return read_ledger(call.premises.wanted) end
end

function handle.check(call, record)
  local objected = objection(call, record)
  if not call.forwards_for or (objected and objected ~= 'forwarded') then return objected or 'free' end
  redis.call('HSET', STICKY, 'id:' .. call.id, 1)
  redis.call('ZADD', STICKY_ENDS, 'GT', integer(NOW + call.forwards_for), 'id:' .. call.id)
  return 'free'
end

function handle.ledger(call)
  return read_ledger(call.wanted)
end

function handle.decline(call, record, attachments)
  local objected = objection(call, record, attachments)
  if objected then return objected end
  if call.premises then draw_on_ledger(call.premises, '') end
  if not overloaded then note_visit(call.visit, NOW) end
  return 'declined'
end

function handle.decide(call, record, attachments)
  local objected = objection(call, record, attachments)
  if objected then return objected end
  local sticky, new_stuck, new_record, dictionary, draw, request = call.sticky, unpack(attachments, 2, 6)
  if too_large == nil then too_large, shed = give_way(was_too_large, #ARGV[3]) end
  if too_large then return 'too_large' end
  local wrong_length = check_vector_length(call.vector_length)
  if wrong_length then return wrong_length end

  -- The caller is given this action even if it goes unrecorded, unless it draws on the ledger.
  if new_stuck ~= '' and not (overloaded and call.premises) then
    keep_until(NOW + sticky.microseconds, sticky.key, new_stuck)
  end
  if call.unit and sticky then index_sticky(call.unit, sticky.key) end
  if overloaded then return 'overloaded' end
  if call.premises then draw_on_ledger(call.premises, unpack(attachments, 8)) end
  local dictionary_id = string.sub(dictionary, 1, 8)
  redis.call('HSET', RECORDS, call.id, struct.pack(HEAD, NOW, log_decision(call.id, draw, request, call.unit), dictionary_id) .. new_record)
  keep_dictionary(dictionary_id, dictionary, NOW + call.expires)
  set_timer(call, NOW)
  for _, key in ipairs(call.keys or {}) do index(call.id, key, call.tags) end
  if not call.deferred then count('shown', #call.actions) end
  count('decisions', #call.actions)
  if not call.has_baseline then last_without_baseline = counts.decisions end
  note_visit(call.visit, NOW)
  for _, action in ipairs(call.actions) do
    if #actions < MAX_RECENT then actions[#actions + 1] = action end
  end
  return 'stored'
end

function handle.read(call, record)
  if record then return held(call.id, record) end
  if is_forwarded(call.id) then return 'forwarded' end
  if call.rewards and (call.partitions or partitions) >= partitions then
    count('refused', call.rewards)
    if call.id ~= '' then stray_id = call.id end
  end
  return 'unknown'
end

function handle.find(call)
  local retried = call.retry_key and find(call.retry_key, '', 1)[1]
  if retried then return {'retried', retried} end
  return {'found', find(call.key, call.tag, call.most)}
end

-- The decision that has taken a reward with this retry key, or has claimed it; or else `id`. Only a bandit with
-- several partitions makes claims, so while they are being raised, one try may have claimed and another not.
local function holder_of(retry_key, id)
  local holder = find(retry_key, '', 1)[1] or unexpired('retry:' .. retry_key)
  return holder ~= '' and holder or id
end

function handle.claim(call)
  local holder = holder_of(call.retry_key, call.id)
  if holder == call.id then keep_until(NOW + call.microseconds, 'retry:' .. call.retry_key, call.id) end
  return holder
end

function handle.append(call, record, attachments)
  if not record then return 'changed' end
  local time, logged_at, _, body = struct.unpack(HEAD, record)
  local is_as_seen = time == call.time and redis.call('HSTRLEN', OUTCOMES, call.id) == call.seen
  if not is_as_seen or (call.before and time + call.before <= NOW) then return held(call.id, record) end
  for _, key in ipairs(call.retry_keys or {}) do
    if holder_of(key, call.id) ~= call.id then return 'raced' end
  end

  for _, key in ipairs(call.retry_keys or {}) do
    if not find(key, '', 1)[1] then index(call.id, key, '') end
  end
  local outcomes, kept = attachments[1], attachments[2]
  if outcomes ~= '' then
    redis.call('HSET', OUTCOMES, call.id, outcomes)
    if kept ~= '' then redis.call('HSET', RECORDS, call.id, string.sub(record, 1, body - 1) .. kept) end
  end
  redis.call('ZREM', call.due and EXPIRING or CLOSING, call.id)
  if not call.keeps_timer then set_timer(call, time) end
  note_visit(call.visit, time)
  if #attachments > 2 then queue_visits() end
  for i = 3, #attachments do
    local trial = call.trials and call.trials[i - 2] or {}
    queue_for_learner(trial[1] and add_to_trial(attachments[i], unpack(trial)) or attachments[i])
  end
  for _, charged in ipairs(call.charged or {}) do settle(charged[1], charged[2], (NOW - time) / 1e6) end
  for name, total in pairs(call.event_totals or {}) do event_totals[name] = (event_totals[name] or 0) + total end
  for _, settled in ipairs(logged_at >= 0 and call.settled or {}) do log_reward(logged_at, unpack(settled)) end
  for name, amount in pairs(call.counts) do count(name, amount) end
  return 'stored'
end

local replies, is_promise = {}, false
for i, call in ipairs(cmsgpack.unpack(ARGV[2])) do
  replies[i] = handle[call.kind](call, read_record(call.id), take_attachments(call.lengths or {}))
  is_promise = is_promise or (call.kind ~= 'decide' and call.kind ~= 'check') or call.premises
  if bytes_read > MAX_BYTES then break end
end

if #actions > 0 and redis.call('LPUSH', RECENT, unpack(actions)) > MAX_RECENT then
  redis.call('LTRIM', RECENT, 0, MAX_RECENT - 1)
end
if last_without_baseline then
  local number = (redis.call('HGET', PARTITION, 'decisions') or 0) + last_without_baseline
  redis.call('HSET', PARTITION, 'no_baseline_count', integer(number), 'no_baseline_time', integer(NOW))
end
for name, amount in pairs(counts) do redis.call('HINCRBY', PARTITION, name, amount) end
for name, total in pairs(event_totals) do redis.call('HINCRBYFLOAT', PARTITION, name, string.format('%.17g', total)) end
for id, ends in pairs(dictionary_ends) do redis.call('ZADD', DICTIONARY_ENDS, 'GT', integer(ends), id) end
if stray_id then redis.call('HSET', PARTITION, 'stray_id', stray_id) end
queue_visits()
close_ledger()
close_log()
return {NOW, snapshot_id, replies, is_promise and primary() or {}, shed, partitions, revision}
