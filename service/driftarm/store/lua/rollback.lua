#!lua flags=allow-oom
-- Replace the snapshot with a checkpoint's, after taking another of what it replaces.
-- ARGV: the checkpoint's id, the new checkpoint's id, and a new snapshot id.
-- include bandit
-- include checkpoints
-- include marks
local id, undo_id, snapshot_id = unpack(ARGV)
if redis.call('EXISTS', META) == 0 then return nil end
local about = not string.find(id, '/') and redis.call('HGET', CHECKPOINTS, id)
if not about then return '' end

local undo = take_checkpoint(undo_id, 'rollback')
redis.call('UNLINK', SNAPSHOT, HISTORY, CHANGES)  -- with no history, every worker loads the whole snapshot
for _, part in ipairs(parts_of(id)) do
  redis.call('HSET', SNAPSHOT, part, redis.call('HGET', CHECKPOINTS, id .. '/' .. part))
end
-- The new id fails any swap in flight. The rewards that are waiting belong to the time that is being undone.
redis.call('HSET', META, 'token', snapshot_id, 'status', cjson.decode(about).status,
  'undone', redis.call('XLEN', STREAM))
mark('rollback', string.format('%d', cjson.decode(about).microseconds))
return undo
