-- A checkpoint is a field with its id, which describes it as JSON, and a field <id>/<part> for each part.
local function describe_checkpoint(id, status, bytes, reason, restored)
  local about = string.format('{"microseconds":%d,"version":%d,"reason":"%s","bytes":%d,"restored":%s',
    NOW, cjson.decode(status).version, reason, bytes, restored and cjson.encode(restored) or 'null')
  redis.call('HSET', CHECKPOINTS, id, about .. ',"status":' .. cjson.encode(status) .. '}')
  return {id, about .. ',"status":""}'}
end

local function take_checkpoint(id, reason, restored)
  local bytes = 0
  for _, part in ipairs(redis.call('HKEYS', SNAPSHOT)) do
    local value = redis.call('HGET', SNAPSHOT, part)
    redis.call('HSET', CHECKPOINTS, id .. '/' .. part, value)
    bytes = bytes + #value
  end
  return describe_checkpoint(id, redis.call('HGET', META, 'status'), bytes, reason, restored)
end

local function parts_of(id)
  local parts = {}
  for _, field in ipairs(redis.call('HKEYS', CHECKPOINTS)) do
    if string.sub(field, 1, #id + 1) == id .. '/' then parts[#parts + 1] = string.sub(field, #id + 2) end
  end
  return parts
end
