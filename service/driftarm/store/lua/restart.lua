#!lua
-- Ask for a restart. It travels through the stream, so it takes effect after the rewards accepted so far.
-- include bandit
if redis.call('EXISTS', META) == 0 then return nil end
return redis.call('XADD', STREAM, '*', 'restart', '')
