#!lua
-- Write a backup's contents to staged keys, which `restore.lua` then puts in place.
-- include staged

function handle.begin()
  return redis.call('HSET', copy_of(META), 'token', '')
end

function handle.write(index, kind, ...)
  local key, items = copies[tonumber(index)], {...}
  for i = 1, #items, (kind == 'hash' or kind == 'zset') and 2 or 1 do
    if kind == 'hash' then redis.call('HSET', key, items[i], items[i + 1]) end
    if kind == 'zset' then redis.call('ZADD', key, items[i + 1], items[i]) end
    if kind == 'set' then redis.call('SADD', key, items[i]) end
    if kind == 'stream' then redis.call('XADD', key, '*', unpack(cmsgpack.unpack(items[i]))) end
  end
  return 1
end

return run_step()
