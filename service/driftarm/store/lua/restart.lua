#!lua
-- Ask for a restart. It travels through the stream, and so falls between two definite rewards.
-- include bandit
if redis.call('EXISTS', META) == 0 then return nil end
return redis.call('XADD', STREAM, '*', 'restart', '')
