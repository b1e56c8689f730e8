#!lua flags=allow-oom
-- Copy a home or a partition, and read the copy. It runs even when Redis is full, which is when a backup is most
-- needed.
-- include bandits/staged
-- include redis/paging

-- Copy the keys at these places as they are at one instant. Redis does nothing else meanwhile. Returns the
-- generation, the learner's position, and the configuration.
-- A partition must still have the pin with the backup's name.
function handle.begin(name, pins, ...)
  if pins ~= '0' then
    local pinned_until = redis.call('ZSCORE', originals[tonumber(pins)], name)
    redis.call('ZREM', originals[tonumber(pins)], name)
    if (tonumber(pinned_until) or 0) <= NOW then return 'expired' end
  end
  for _, place in ipairs({...}) do redis.call('COPY', originals[tonumber(place)], copies[tonumber(place)]) end
  if pins == '0' then redis.call('HSET', copies[1], 'restored_from', integer(NOW)) end  -- for when it is restored
  return redis.call('HMGET', copies[1], 'generation', 'position', 'config')
end

function handle.read(place, kind, cursor)
  return read_page(copies[tonumber(place)], kind, cursor)
end

return run_step()
