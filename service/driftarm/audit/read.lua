#!lua flags=no-writes
-- Up to ARGV[3] changes of the bandit ARGV[1], or of *, that follow the cursor ARGV[2]. With ARGV[4], newest first.
local scope, cursor, limit, backwards = unpack(ARGV)
if backwards == '1' then
  local start = cursor == '' and '!' or ' ' .. cursor
  return redis.call('ZRANGE', AUDIT, '(' .. scope .. start, '[' .. scope .. ' ', 'BYLEX', 'REV', 'LIMIT', 0, limit)
end
return redis.call('ZRANGE', AUDIT, '(' .. scope .. ' ' .. cursor .. '!', '(' .. scope .. '!', 'BYLEX', 'LIMIT', 0, limit)
