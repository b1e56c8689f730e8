-- Spliced into the top of every script. Lua has no rollback, so each script checks first and then writes.
local META, RECORDS, CLOSING, EXPIRING, STREAM, SNAPSHOT, CHANGES, HISTORY, LEASE = unpack(KEYS)

-- Time comes from Redis, in microseconds, so that workers' clocks do not matter.
local clock = redis.call('TIME')
local NOW = clock[1] * 1e6 + clock[2]

-- A record is stored as a bare list of values, because there is one for each pending decision.
local function read_record(id)
  local packed = redis.call('HGET', RECORDS, id)
  if not packed then return nil end
  local r = {}
  r.fingerprint, r.action, r.draw, r.ticket, r.deadline, r.window, r.silence, r.sums, r.bounds,
    r.active, r.void, r.rewards, r.count, r.total = cmsgpack.unpack(packed)
  return r
end

local function write_record(id, r)
  redis.call('HSET', RECORDS, id, cmsgpack.pack(
    r.fingerprint, r.action, r.draw, r.ticket, r.deadline, r.window, r.silence, r.sums, r.bounds,
    r.active, r.void, r.rewards, r.count, r.total))
end

-- Hand a record's ticket to the learner, if it has a reward to go with it. Taking the ticket out of the
-- record is what makes this happen once.
local function release(record, silence)
  local reward = record.count > 0 and record.total or silence
  if record.ticket and reward and record.active and not record.void then
    redis.call('XADD', STREAM, '*', 'ticket', record.ticket, 'reward', cmsgpack.pack(reward))
    record.ticket = false
  end
end

local function backlog()
  return redis.call('XLEN', STREAM) + redis.call('ZCOUNT', CLOSING, '-inf', NOW)
end

local function count_up(field, amount)
  if amount > 0 then redis.call('HINCRBY', META, field, amount) end
end
