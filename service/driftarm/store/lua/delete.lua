#!lua flags=allow-oom
-- Delete a bandit. Returns how many keys it had.
return redis.call('UNLINK', unpack(KEYS))
