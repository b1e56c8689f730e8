#!lua flags=allow-oom
-- Swap in a snapshot and cut what it has learned from the stream, if it was built on the current one.
-- This compare-and-set, not the lease, is why no reward is learned twice.
-- ARGV: the old snapshot id, the new one, the first entry to keep, the stats to add, the status, the
-- measurement of lift, the breakdown for the timeline, the restarts by reason, and then
-- each part's name and bytes. Empty bytes delete the part.
-- include bandit
-- include marks
local HISTORY_LENGTH = 1000
if redis.call('HGET', META, 'token') ~= ARGV[1] then return 0 end

local swap = redis.call('HINCRBY', META, 'swaps', 1)
for i = 9, #ARGV, 2 do
  local part, bytes = ARGV[i], ARGV[i + 1]
  if bytes == '' then redis.call('HDEL', SNAPSHOT, part) else redis.call('HSET', SNAPSHOT, part, bytes) end
  redis.call('ZADD', CHANGES, swap, part)
end
redis.call('HSET', META, 'token', ARGV[2])
if ARGV[5] ~= '' then redis.call('HSET', META, 'status', ARGV[5]) end
if ARGV[6] ~= '' then redis.call('HSET', META, 'measurement', ARGV[6]) end
if ARGV[7] ~= '' then redis.call('HSET', TIMELINE, 'breakdown', ARGV[7]) end
if ARGV[8] ~= '' then mark('restart', ARGV[8]) end
redis.call('ZADD', HISTORY, swap, ARGV[2])
redis.call('ZREMRANGEBYSCORE', HISTORY, '-inf', swap - HISTORY_LENGTH)
redis.call('ZREMRANGEBYSCORE', CHANGES, '-inf', swap - HISTORY_LENGTH)  -- a reader so far behind loads all
local cut, undone = redis.call('XTRIM', STREAM, 'MINID', ARGV[3]), redis.call('HGET', META, 'undone')
if undone then redis.call('HSET', META, 'undone', math.max(undone - cut, 0)) end
for field, amount in pairs(cmsgpack.unpack(ARGV[4])) do
  redis.call('HINCRBYFLOAT', META, field, string.format('%.17g', amount))
end
return 1
