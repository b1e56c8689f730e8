#!lua flags=no-writes
-- Whether this server evicts keys, and whether it keeps an append-only file.
local info = redis.call('INFO', 'memory', 'persistence')
return {string.match(info, 'maxmemory_policy:(%S+)'), tonumber(string.match(info, 'aof_enabled:(%d)'))}
