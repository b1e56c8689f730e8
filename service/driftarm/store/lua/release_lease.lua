#!lua flags=allow-oom
-- Give up the lease, if it is still this learner's.
-- include bandit
if redis.call('GET', LEASE) == ARGV[1] then redis.call('DEL', LEASE) end
return 1
