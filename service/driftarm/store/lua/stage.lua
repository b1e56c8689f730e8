#!lua
-- Backing up and restoring go through staged copies of a bandit's keys, which expire if they are abandoned.
-- KEYS: all the bandit's keys, then the staged copies. ARGV: the step, how many keys the bandit has, for each
-- copy the place of its original, and the step's arguments.
-- include bandit
-- include catalogue_keys
local step, own = ARGV[1], tonumber(ARGV[2])
local originals, copies = {}, {unpack(KEYS, own + 1)}
for i = 1, #copies do originals[i] = KEYS[tonumber(ARGV[2 + i])] end
local STAGED_META = copies[1]
local SECONDS, PAGE = 300, 200
local handle = {}

-- Copy the bandit as it is at one instant. Redis does nothing else meanwhile.
function handle.copy()
  if redis.call('EXISTS', META) == 0 then return nil end
  for i, copy in ipairs(copies) do redis.call('COPY', originals[i], copy) end
  return 1
end

function handle.begin()
  return redis.call('HSET', STAGED_META, 'token', '')
end

-- The next cursor, which is '0' at the end, and items as `write` takes them.
function handle.read(index, kind, cursor)
  local key = copies[tonumber(index)]
  if kind ~= 'stream' then
    return redis.call(({hash = 'HSCAN', zset = 'ZSCAN', set = 'SSCAN'})[kind], key, cursor, 'COUNT', PAGE)
  end
  local entries, items = redis.call('XRANGE', key, '(' .. cursor, '+', 'COUNT', PAGE), {}
  for _, entry in ipairs(entries) do items[#items + 1] = cmsgpack.pack(entry[2]) end
  return {#entries > 0 and entries[#entries][1] or '0', items}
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

-- New ids stop paused learners, workers' copies and the log's readers from mistaking this for the old bandit.
function handle.commit(replace, revision, snapshot_id)
  local existed = redis.call('EXISTS', META) == 1
  if replace == '0' and (in_use() or redis.call('EXISTS', ACTIONS) == 1) then return 'in_use' end
  redis.call('HSET', STAGED_META, 'generation', revision, 'revision', revision, 'token', snapshot_id)
  redis.call('UNLINK', unpack(KEYS, 1, own))
  for i, copy in ipairs(copies) do
    if redis.call('PERSIST', copy) == 1 then redis.call('RENAME', copy, originals[i]) end
  end
  if redis.call('EXISTS', CATALOGUE) == 1 then  -- a backup has no log, and so no old versions
    local version = next_version(redis.call('HGET', CATALOGUE, 'version'))
    redis.call('HSET', CATALOGUE, 'version', version, 'floor', version, 'old_bytes', 0)
    redis.call('HSET', META, 'revision', marked(revision))
  end
  return existed and 'replaced' or 'created'
end

if step ~= 'copy' and step ~= 'begin' and redis.call('EXISTS', STAGED_META) == 0 then return 'expired' end
local result = handle[step](unpack(ARGV, 3 + #copies))
for _, copy in ipairs(copies) do redis.call('EXPIRE', copy, SECONDS) end
return result
