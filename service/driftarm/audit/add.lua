#!lua flags=allow-oom
-- Add a change, under its bandit and under *. ARGV: the bandit; the change, as JSON; and its id, if a retry may
-- bring it again. Each is a member "<bandit> <time> <id> <change>", so they lie in order.
-- include redis/primary
local MAX_CHANGES, MAX_RETRIED = 100000, 100
local bandit, change, id = unpack(ARGV)

local function latest(scope, count)
  return redis.call('ZRANGE', AUDIT, '(' .. scope .. '!', '[' .. scope .. ' ', 'BYLEX', 'REV', 'LIMIT', 0, count)
end

for _, member in ipairs(id ~= '' and latest(bandit, MAX_RETRIED) or {}) do
  if string.match(member, '%S+ %d+ (%S*)') == id then return primary() end
end

-- No two have the same time, since that is a reader's cursor.
local time = math.max(NOW, tonumber(string.match(latest('*', 1)[1] or '0', '%d+')) + 1)
local rest = string.format(' %016d %s ', time, id) .. change
redis.call('ZADD', AUDIT, 0, '*' .. rest, 0, bandit .. rest)

if redis.call('ZCARD', AUDIT) > 2 * MAX_CHANGES then
  local oldest = redis.call('ZRANGE', AUDIT, 0, 0)[1]  -- * sorts before any name
  redis.call('ZREM', AUDIT, oldest, cjson.decode(string.match(oldest, '{.*')).bandit .. string.sub(oldest, 2))
end
return primary()
