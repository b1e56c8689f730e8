-- Adding to the log. Call `close_log` last.
-- include log/entries
-- include log/followers
local log_bytes, stored_end = unpack(redis.call('HMGET', PARTITION, 'log_bytes', 'log_end'))
local log_start = tonumber(stored_end) or 0
local log_end = log_start

-- Returns the entry's offset, or -1 if there is no log.
local function log(size, ...)
  if log_bytes == '0' then return -1 end
  local offset = log_end
  redis.call('XADD', LOG, string.format('%d-%d', offset, size), ...)
  log_end = offset + size
  return offset
end

local function log_decision(id, draw, request, unit)
  local UNIT_BYTES = 200  -- about what the two sorted sets add
  local size = 48 + #id + #draw + #request + (unit and UNIT_BYTES or 0)
  local offset = log(size, 'time', integer(NOW), 'id', id, 'draw', draw, 'request', unit and '' or request)
  if unit and offset >= 0 then
    local previous = tonumber(redis.call('ZSCORE', UNIT_HEADS, unit)) or -1
    redis.call('ZADD', UNIT_LOG, integer(offset), string.format('%dd%d ', offset, previous) .. request)
    redis.call('ZADD', UNIT_HEADS, integer(offset), unit)
  end
  return offset
end

local function log_reward(offset, slot, reward, events)
  local of, value = integer(offset), string.format('%.17g', reward)
  log(48 + #events, 'of', of, 'slot', slot, 'reward', value, 'events', events)
  if redis.call('ZCOUNT', UNIT_LOG, of, of) > 0 then
    redis.call('ZADD', UNIT_LOG, of, string.format('%sr%d %s ', of, slot, value) .. events)
  end
end

local function close_log()
  if log_end > log_start then
    redis.call('HSET', PARTITION, 'log_end', integer(log_end))
    local start = log_end - log_bytes
    if start > 0 then trim_log(math.max(math.min(start, slowest_follower() or start), start - MAX_HELD_BYTES)) end
  end
end
