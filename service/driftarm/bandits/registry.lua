#!lua flags=allow-oom
-- The list of bandits, and the schedule of the learners' visits. Times are in milliseconds.
local now = math.floor(NOW / 1000)
local handle = {}

function handle.add(name, most)
  if not redis.call('ZSCORE', NAMES, name) and redis.call('ZCARD', NAMES) >= tonumber(most) then return 0 end
  redis.call('ZADD', NAMES, 0, name)
  redis.call('ZADD', SCHEDULE, now, name)
  return 1
end

function handle.remove(name)
  redis.call('ZREM', NAMES, name)
  redis.call('ZREM', SCHEDULE, name)
  redis.call('HDEL', OUTAGES, name)
end

function handle.mark_deleted(name, most)
  redis.call('ZREM', LOSSES, name)
  redis.call('ZADD', DELETED, now, name)
  redis.call('ZREMRANGEBYRANK', DELETED, 0, -most - 1)
end

-- A recent mark stays, since its deletion may still be under way.
function handle.unmark_deleted(name)
  if tonumber(redis.call('ZSCORE', DELETED, name) or now) < now - 60000 then redis.call('ZREM', DELETED, name) end
end

function handle.lost(...)
  local lost = {}
  for _, name in ipairs({...}) do
    if not (redis.call('ZSCORE', NAMES, name) or redis.call('ZSCORE', DELETED, name)) then lost[#lost + 1] = name end
  end
  return lost
end

function handle.note_losses(kept_ms, ...)
  redis.call('ZREMRANGEBYSCORE', LOSSES, '-inf', now - kept_ms)
  for _, name in ipairs(handle.lost(...)) do redis.call('ZADD', LOSSES, now, name) end
end

function handle.losses(kept_ms)
  local found, losses = redis.call('ZRANGE', LOSSES, now - kept_ms, '+inf', 'BYSCORE', 'WITHSCORES'), {}
  for i = 1, #found, 2 do
    losses[#losses + 1] = {found[i], tonumber(found[i + 1]), redis.call('ZSCORE', NAMES, found[i]) and 0 or 1}
  end
  return losses
end

function handle.forget_losses()
  redis.call('UNLINK', LOSSES)
end

function handle.list(after, limit)
  return redis.call('ZRANGE', NAMES, '(' .. after, '+', 'BYLEX', 'LIMIT', 0, limit)
end

-- Mark the woken bandits as due, then claim those due longest. A claim only puts a visit off, so a learner
-- that dies loses nothing.
function handle.claim(most, claim_ms, ...)
  if most ~= '0' and redis.call('PTTL', HEARTBEAT) < 2 * claim_ms then
    redis.call('SET', HEARTBEAT, '', 'PX', 3 * claim_ms)
  end
  for _, name in ipairs({...}) do redis.call('ZADD', SCHEDULE, 'XX', 'LT', now, name) end
  local claimed = redis.call('ZRANGE', SCHEDULE, '-inf', now, 'BYSCORE', 'LIMIT', 0, most)
  for _, name in ipairs(claimed) do redis.call('ZADD', SCHEDULE, now + claim_ms, name) end
  return {now + claim_ms, claimed}
end

-- Schedule the next visit. If the time is no longer the claim's, another worker has asked for a visit
-- meanwhile, so the time may only move earlier.
function handle.finish(name, claim, idle_ms)
  if tonumber(redis.call('ZSCORE', SCHEDULE, name)) == tonumber(claim) then
    redis.call('ZADD', SCHEDULE, now + idle_ms, name)
  else
    redis.call('ZADD', SCHEDULE, 'XX', 'LT', now + idle_ms, name)
  end
end

-- One replica at a time reports the gauges, so that their sum over replicas is right.
function handle.report(replica, lease_ms)
  if (redis.call('GET', REPORTER) or replica) ~= replica then return 0 end
  if lease_ms == '0' then redis.call('DEL', REPORTER) else redis.call('SET', REPORTER, replica, 'PX', lease_ms) end
  return 1
end

function handle.keep_stage(stage, ms)
  redis.call('ZADD', STAGES, now + ms, stage)
end

function handle.drop_stage(stage)
  redis.call('ZREM', STAGES, stage)
end

function handle.abandoned_stages()
  return redis.call('ZRANGE', STAGES, '-inf', now, 'BYSCORE', 'LIMIT', 0, 10)
end

return handle[ARGV[1]](unpack(ARGV, 2))
