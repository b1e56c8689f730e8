#!lua flags=allow-oom
-- Copy a bandit, and read the copy. It runs even when Redis is full, which is when a backup is most needed.
-- include staged
local PAGE, PAGE_OF_PARTS = 200, 4  -- a part of a snapshot can be megabytes

-- Copy the bandit as it is at one instant. Redis does nothing else meanwhile.
function handle.begin()
  if redis.call('EXISTS', META) == 0 then return nil end
  for i, copy in ipairs(copies) do redis.call('COPY', originals[i], copy) end
  return 1
end

-- The next cursor, which is '0' at the end, and items as `stage.lua` takes them.
function handle.read(index, kind, cursor)
  local key = copies[tonumber(index)]
  if kind ~= 'stream' then
    local original = originals[tonumber(index)]
    local count = (original == SNAPSHOT or original == CHECKPOINTS) and PAGE_OF_PARTS or PAGE
    return redis.call(({hash = 'HSCAN', zset = 'ZSCAN', set = 'SSCAN'})[kind], key, cursor, 'COUNT', count)
  end
  local entries, items = redis.call('XRANGE', key, '(' .. cursor, '+', 'COUNT', PAGE), {}
  for _, entry in ipairs(entries) do items[#items + 1] = cmsgpack.pack(entry[2]) end
  return {#entries > 0 and entries[#entries][1] or '0', items}
end

return run_step()
