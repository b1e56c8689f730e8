-- Finding decisions by a key, such as their unit. Keys and tags are hexadecimal, so a space ends them.
local indexed = 0  -- keeps the decisions of one script in order

local function index(id, key, tags)
  indexed = indexed + 1
  local member = string.format('%s%014x%04x%s ', key, NOW, indexed, tags)
  redis.call('ZADD', BY_KEY, 0, member .. id)
  redis.call('HSET', KEYS_OF, id, (redis.call('HGET', KEYS_OF, id) or '') .. member)
end

-- The ids, latest first; and the time of each. A tag is a short hash of an action, which rules out most
-- that did not choose it.
local function find(key, tag, most)
  local ids, times = {}, {}
  for _, member in ipairs(redis.call('ZRANGE', BY_KEY, '(' .. key .. 'g', '[' .. key, 'BYLEX', 'REV', 'LIMIT', 0, most)) do
    local tags, id = string.match(member, '(%S*) (.*)', #key + 14 + 4 + 1)
    if string.find(tags, tag, 1, true) then
      ids[#ids + 1], times[#ids + 1] = id, tonumber(string.sub(member, #key + 1, #key + 14), 16)
    end
  end
  return ids, times
end

-- So that erasing a unit finds its sticky keys, which may outlast its decisions. This goes when the key does.
local function index_sticky(unit, key)
  local member, ends = unit .. key .. ' ', redis.call('ZSCORE', STICKY_ENDS, key)
  if not ends then return end
  redis.call('ZADD', BY_KEY, 0, member)
  redis.call('ZADD', STICKY_ENDS, ends, member)
end
