#!lua flags=allow-oom
-- If ARGV[1] is 1, halve the bandit's log. Otherwise return the bytes in that, by how many the server is over
-- `maxmemory`, and whether this bandit holds most of it. On a server that has room, as in a cluster, all are 0.
-- include log/entries
-- include log/room
local NEARLY_FULL = 0.9
if ARGV[1] == '1' then return halve_log() end
local used, limit = memory()
if limit and (limit == 0 or used < NEARLY_FULL * limit) then return {0, 0, 0} end
return {(sheddable_log()), limit and used - limit or 0, used and bandit_bytes() > used / 2 and 1 or 0}
