-- Measuring Redis's memory, and making room in it. Include `log/entries` first.

-- The bytes that count against `maxmemory`, and that limit. Nothing, if the host does not say.
local function memory()
  local info = redis.pcall('INFO', 'memory')
  local function field(name) return type(info) == 'string' and tonumber(string.match(info, '\n' .. name .. ':(%d+)')) end
  if field('used_memory') and field('maxmemory') then
    return field('used_memory') - (field('mem_not_counted_for_evict') or 0), field('maxmemory')
  end
end

-- Of the bandit, as if its other partitions were like this one and on this node too.
local function bandit_bytes()
  local bytes = 0
  for _, key in ipairs(KEYS) do bytes = bytes + (tonumber(redis.pcall('MEMORY', 'USAGE', key)) or 0) end
  return bytes * (tonumber(redis.call('HGET', PARTITION, 'partitions')) or 1)
end

-- The log's size, and its end. One that is too small to be worth losing has a size of 0.
local function sheddable_log()
  local LEAST_BYTES = 2 ^ 16
  local first, last = redis.call('XRANGE', LOG, '-', '+', 'COUNT', 1)[1], redis.call('XREVRANGE', LOG, '+', '-', 'COUNT', 1)[1]
  local size = first and end_of(last) - offset_of(first) or 0
  return size > LEAST_BYTES and size or 0, last and end_of(last)
end

-- Drop the older half of the log. Returns how many bytes that is.
local function halve_log()
  local size, log_end = sheddable_log()
  if size > 0 then trim_log(log_end - size / 2) end
  return math.ceil(size / 2)
end
