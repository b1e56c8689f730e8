-- A decision's record, and the log. Call `close_log` last.

-- A record is stored as a list of values, whose order is shared with earlier releases. The less obvious ones:
--   silence    what the decision earns if no reward comes, or false if it is then skipped
--   sums       whether its rewards add up, or only the first counts
--   active     false while a deferred decision awaits /activate
--   void       true if a reward named another action, so that nothing may be learned
--   logged_at  the offset of its entry in the log
--   extra      false, or a table of what few records need:
--                split  a deferred decision's group
--                slots  for each slot, its id and its own action, ticket, void, rewards, count and total
--                head   the start of every slot's ticket, which is kept only once
local bytes_read = 0  -- by which a script bounds its work

local function read_record(id)
  local packed = redis.call('HGET', RECORDS, id)
  if not packed then return nil end
  bytes_read = bytes_read + #packed
  local r = {}
  r.fingerprint, r.action, r.draw, r.ticket, r.deadline, r.window, r.silence, r.sums, r.bounds,
    r.active, r.void, r.rewards, r.count, r.total, r.logged_at, r.extra = cmsgpack.unpack(packed)
  return r
end

local function write_record(id, r)
  redis.call('HSET', RECORDS, id, cmsgpack.pack(
    r.fingerprint, r.action, r.draw, r.ticket, r.deadline, r.window, r.silence, r.sums, r.bounds,
    r.active, r.void, r.rewards, r.count, r.total, r.logged_at, r.extra or false))
end

-- A log entry's id is <offset>-<size>, in bytes. So trimming by id bounds the log's size, and a reader
-- can tell when entries are missing.
local packed_rules, stored_end = unpack(redis.call('HMGET', META, 'rules', 'log_end'))
local rules = cmsgpack.unpack(packed_rules)
local log_start = tonumber(stored_end) or 0
local log_end = log_start

local function log(field, value, request)
  if rules.log_bytes == 0 then return false end
  local offset, size = log_end, 32 + #value + #request
  redis.call('XADD', LOG, string.format('%d-%d', offset, size), field, value, 'request', request)
  log_end = offset + size
  return offset
end

local function close_log()
  if log_end > log_start then
    redis.call('HSET', META, 'log_end', string.format('%d', log_end))
    redis.call('XTRIM', LOG, 'MINID', string.format('%d', math.max(log_end - rules.log_bytes, 0)))
  end
end

-- A decision without slots is its own only slot.
local function slots_of(record)
  return record.extra and record.extra.slots or {record}
end

-- Hand each slot's ticket to the learner, if it has a reward to go with it. Taking the ticket out of the
-- record is what makes this happen once.
local function release(record, default_reward)
  local head, waiting = record.extra and record.extra.head, false
  for number, slot in ipairs(slots_of(record)) do
    local reward = slot.count > 0 and slot.total or default_reward
    if slot.ticket and reward and record.active and not slot.void then
      queue_for_learner(head and head .. slot.ticket or slot.ticket, reward, slot.action)
      slot.ticket = false
      if head then bytes_read = bytes_read + #head end
      if record.logged_at then
        log('outcome', cmsgpack.pack(record.logged_at, reward) .. (head and cmsgpack.pack(number - 1) or ''), '')
      end
    end
    waiting = waiting or slot.ticket
  end
  if head and not waiting then record.extra.head = nil end
end
