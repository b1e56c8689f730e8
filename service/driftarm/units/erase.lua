#!lua flags=allow-oom
-- One step of erasing a unit. Returns how many decisions and sticky keys went, and the exposures that did.
-- include units/held
local function forget_open(id)
  forget({id})
  redis.call('ZREM', CLOSING, id)
end

local decisions, following = logged()
for _, decision in ipairs(decisions) do
  local id, offset = unpack(decision)
  local record = redis.call('HGET', RECORDS, id)
  if record and select(2, struct.unpack(HEAD, record)) == offset then forget_open(id) end
  redis.call('ZREMRANGEBYSCORE', UNIT_LOG, integer(offset), integer(offset))
end
if following then
  redis.call('ZADD', UNIT_HEADS, integer(following), unit)
  return {#decisions, 0, ''}
end
redis.call('ZREM', UNIT_HEADS, unit)

local unlogged, keys, exposures = find(open_key, '', most), sticky_keys(), unexpired(caps_key)
for _, id in ipairs(unlogged) do forget_open(id) end
for _, pair in ipairs(keys) do
  redis.call('ZREM', BY_KEY, pair[1])
  redis.call('ZREM', STICKY_ENDS, unpack(pair))
  redis.call('HDEL', STICKY, pair[2])
end
redis.call('ZREM', STICKY_ENDS, caps_key)
redis.call('HDEL', STICKY, caps_key)
return {#decisions + #unlogged, #keys, exposures}
