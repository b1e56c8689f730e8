#!lua flags=allow-oom
-- The measurement of lift keeps what the unit ARGV[1] earned, in its totals, and forgets when it last came.
return redis.call('HDEL', UNITS, ARGV[1])
