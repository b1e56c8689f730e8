-- The learner's lease, and what a learner that holds it needs to know of the home. ARGV begins with its name, the
-- lease's length in ms, and the traffic that it has collected since its last call, if any.
-- include redis/primary
-- include timeline/periods
local learner, lease_ms, traffic = ARGV[1], ARGV[2], ARGV[3] ~= '' and cmsgpack.unpack(ARGV[3])
local is_free = (redis.call('GET', LEASE) or learner) == learner

-- A length of 0 gives the lease up. Returns 'leased' if another learner is at work.
local function renew_lease(breakdown)
  if not is_free then return 'leased' end
  if traffic then extend_timeline(traffic, breakdown) end
  if lease_ms == '0' then redis.call('DEL', LEASE) else redis.call('SET', LEASE, learner, 'PX', lease_ms) end

  local revision, snapshot_id, position, config, status, rolled_back_at, restored_from, restored_at, checkpoint_at, lift_due =
    unpack(redis.call('HMGET', META, 'revision', 'snapshot_id', 'position', 'config', 'status',
      'rolled_back_at', 'restored_from', 'restored_at', 'checkpoint_at', 'lift_due'))
  local checkpoint_is_due = (tonumber(checkpoint_at) or 0) <= NOW
  return {revision, snapshot_id, position or '', config or '', status or '', tonumber(rolled_back_at) or 0,
    {tonumber(restored_from) or 0, tonumber(restored_at) or 0}, checkpoint_is_due and 1 or 0,
    lift_due and math.max(math.ceil((lift_due - NOW) / 1000), 0) or -1, primary()}
end
