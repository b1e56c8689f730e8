#!lua flags=allow-oom
-- Raise a bandit from format 1 to format 2. ARGV: a new revision, and a new snapshot id.
-- No data is rewritten, since format 2 may hold snapshots and tickets of format 1. The new ids shut out a
-- replica that knows only format 1, which looks at the number only when it reloads:
--   The new snapshot id fails any swap that its learner has in flight, and makes that learner reload before
--   it reads another ticket. Otherwise it would set aside the tickets of format 2.
--   The new revision stops it recording decisions from the copy that it can no longer refresh.
-- include bandit
local format = redis.call('HGET', META, 'format')
if not format then return nil end
if format == '1' then
  redis.call('HSET', META, 'format', 2, 'revision', ARGV[1], 'token', ARGV[2])
  redis.call('HSETNX', META, 'salt', ARGV[2])
  redis.call('UNLINK', HISTORY, CHANGES)
end
return 1
