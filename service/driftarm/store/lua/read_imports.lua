#!lua flags=no-writes
-- The ids of the batches of logged decisions that a bandit has imported.
-- include bandit
if redis.call('EXISTS', META) == 0 then return nil end
return redis.call('SMEMBERS', IMPORTS)
