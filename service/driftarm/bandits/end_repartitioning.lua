#!lua flags=allow-oom
-- Set the home's `repartitioning` to ARGV[2], if its revision is still ARGV[1].
if redis.call('HGET', META, 'revision') ~= ARGV[1] then return 0 end
return redis.call('HSET', META, 'repartitioning', ARGV[2])
