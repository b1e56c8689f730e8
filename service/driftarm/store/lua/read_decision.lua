#!lua flags=no-writes
-- The bandit's generation and the log's end. Then, if the decision ARGV[1] has a record: what has become of it, as
-- MessagePack; its draw; and its entry in the log, as the decision and the request. What is gone is ''.
-- include bandit
local generation = redis.call('HGET', META, 'generation')
if not generation then return nil end
-- include records
local record = read_record(ARGV[1])
if not record then return {generation, log_end} end

local is_open, slots = record.deadline > NOW, {}
local function outcome(slot)
  if slot.void then return 'void' end
  if not record.active and not is_open then return 'closed' end
  local reward = slot.count > 0 and slot.total or not is_open and record.silence
  if not record.active then return 'deferred', reward end
  return reward and 'rewarded' or is_open and 'open' or 'closed', reward
end
for i, slot in ipairs(slots_of(record)) do
  local status, reward = outcome(slot)
  slots[i] = {id = slot.id, action = slot.action, status = status, reward = reward or nil}
end

local offset = record.logged_at and string.format('%d', record.logged_at)
local entry = offset and redis.call('XRANGE', LOG, offset, offset, 'COUNT', 1)[1]
local fields = entry and entry[2] or {}
local state = cmsgpack.pack({time = record.deadline - record.window, slots = slots})
return {generation, log_end, state, record.draw or '', fields[2] or '', fields[4] or ''}
