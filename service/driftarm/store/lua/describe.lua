#!lua flags=no-writes
-- A bandit's backlog and the fields of its meta hash.
return {backlog(), redis.call('HGETALL', META)}
