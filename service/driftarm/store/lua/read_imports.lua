#!lua flags=no-writes
-- The marks of the batches of logged decisions that a bandit has taken.
-- include bandit
if redis.call('EXISTS', META) == 0 then return nil end
return redis.call('SMEMBERS', IMPORTS)
