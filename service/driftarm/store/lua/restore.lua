#!lua flags=allow-oom
-- Replace a bandit's keys with the staged ones. Its log stays, since that is what a bad day is repaired from.
-- include staged
-- include catalogue_keys

local function is_a(kind, key)
  return redis.call('TYPE', key).ok == kind
end

-- The log names stored actions by the catalogue's version. So the backup's actions become the next version
-- of the present catalogue, and what they replace is kept as `write_actions.lua` keeps it.
local function continue_catalogue()
-- include catalogue
  local staged, changed = copy_of(ACTIONS), next_version(version)
  local old_bytes = tonumber(redis.call('HGET', CATALOGUE, 'old_bytes')) or 0
  local function keep(id, old)
    local entry = prefix(id) .. changed .. old
    redis.call('ZADD', OLD_ACTIONS, 0, entry)
    redis.call('ZADD', ACTION_CHANGES, changed, changed .. id)
    version, old_bytes = changed, old_bytes + #entry + OVERHEAD
  end
  for _, id in ipairs(redis.call('HKEYS', ACTIONS)) do
    local old = redis.call('HGET', ACTIONS, id)
    if old ~= redis.call('HGET', staged, id) then keep(id, old) end
  end
  for _, id in ipairs(redis.call('HKEYS', staged)) do
    if redis.call('HEXISTS', ACTIONS, id) == 0 then keep(id, '') end
  end
  redis.call('HSET', copy_of(CATALOGUE), 'version', version, 'floor', floor or version,
    'old_bytes', string.format('%d', old_bytes))
end

-- Readers' cursors stay good, because the generation and the offsets go on.
local function continue_log(last_entry)
  local offset, size = string.match(last_entry[1], '(%d+)-(%d+)')
  redis.call('HSET', copy_of(META), 'log_end', string.format('%d', offset + size))
  local generation = redis.call('HGET', META, 'generation')
  if generation then redis.call('HSET', copy_of(META), 'generation', generation) end
end

-- New ids stop paused learners and workers' copies from mistaking this for the old bandit.
function handle.commit(replace, revision, snapshot_id)
  local existed = redis.call('EXISTS', META) == 1
  if replace == '0' and (in_use() or redis.call('EXISTS', ACTIONS, IMPORTS) > 0) then return 'in_use' end
  redis.call('HSET', copy_of(META), 'generation', revision, 'token', snapshot_id, 'log_end', 0)

  local kept = {}
  local last_entry = is_a('hash', META) and is_a('stream', LOG) and redis.call('XREVRANGE', LOG, '+', '-', 'COUNT', 1)[1]
  if last_entry then
    continue_log(last_entry)
    kept[LOG] = true
  end
  if last_entry and is_a('hash', CATALOGUE) then
    continue_catalogue()
    kept[ACTION_CHANGES], kept[OLD_ACTIONS] = true, true
  elseif redis.call('EXISTS', copy_of(CATALOGUE)) == 1 then  -- a backup has no old versions
    local version = next_version(redis.call('HGET', copy_of(CATALOGUE), 'version'))
    redis.call('HSET', copy_of(CATALOGUE), 'version', version, 'floor', version, 'old_bytes', 0)
  end

  for i = 1, own do
    if not kept[KEYS[i]] then redis.call('UNLINK', KEYS[i]) end
  end
  for i, copy in ipairs(copies) do
    redis.call('PERSIST', copy)
    if redis.call('EXISTS', copy) == 1 then redis.call('RENAME', copy, originals[i]) end
  end
  redis.call('HSET', META, 'revision', marked(revision))
  return existed and 'replaced' or 'created'
end

return run_step()
