#!lua flags=no-writes
-- The ids of the first ARGV[1] stored actions.
return redis.call('ZRANGE', ACTION_IDS, 0, ARGV[1] - 1)
