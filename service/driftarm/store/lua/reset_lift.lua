#!lua flags=allow-oom
-- Start the measurement of lift afresh. ARGV: a new revision, which makes every worker see the new epoch.
-- include bandit
-- include catalogue_keys
-- include groups
-- include marks
if redis.call('EXISTS', META) == 0 then return nil end
local groups = unpack_groups()
groups[1] = unpack_groups(redis.call('HGET', META, 'groups'))[1] + 1
redis.call('HSET', META, 'groups', cmsgpack.pack(groups), 'revision', marked(ARGV[1]))
redis.call('HDEL', META, 'measurement')
mark('lift_reset')
return 1
