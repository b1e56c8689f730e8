#!lua
-- Add a checkpoint of a snapshot that was learned elsewhere. ARGV: the configuration that the caller saw; the
-- checkpoint's id; the snapshot's status; and its parts, each as a name and its bytes. Returns 1 if it was added.
-- include bandits/checkpoints
local seen, id, status = unpack(ARGV, 1, 3)
if redis.call('HGET', META, 'config') ~= seen then return 0 end
local bytes = 0
for i = 4, #ARGV, 2 do
  redis.call('HSET', CHECKPOINTS, id .. '/' .. ARGV[i], ARGV[i + 1])
  bytes = bytes + #ARGV[i + 1]
end
describe_checkpoint(id, status, bytes, 'manual')
return 1
