-- Reading and deleting records. `records.py` says what one holds.
local HEAD = '>ddc8'  -- its time, its offset in the log, and the id of its dictionary

-- What `Seen.read` takes.
local function seen(id, record)
  return record, redis.call('HGET', OUTCOMES, id) or '', redis.call('HGET', DICTIONARIES, string.sub(record, 17, 24)) or ''
end

local function forget(ids)
  if redis.call('EXISTS', KEYS_OF) == 1 then
    for i, members in ipairs(redis.call('HMGET', KEYS_OF, unpack(ids))) do
      for member in string.gmatch(members or '', '%S+ ') do redis.call('ZREM', BY_KEY, member .. ids[i]) end
    end
  end
  for _, hash in ipairs({RECORDS, OUTCOMES, KEYS_OF}) do redis.call('HDEL', hash, unpack(ids)) end
  redis.call('ZREM', EXPIRING, unpack(ids))
end

-- A sticky key's action, or a unit's exposures. Either is nothing once its time is up, though it has not been swept.
local function unexpired(key)
  return (tonumber(redis.call('ZSCORE', STICKY_ENDS, key)) or 0) > NOW and redis.call('HGET', STICKY, key) or ''
end

local function keep_until(ends, key, value)
  redis.call('HSET', STICKY, key, value)
  redis.call('ZADD', STICKY_ENDS, integer(ends), key)
end
