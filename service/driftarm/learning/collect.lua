#!lua flags=allow-oom
-- Cut what has been learned from the stream, tell the workers of the latest snapshot, and read what is to do.
-- It runs even when Redis is full, since learning frees room.
-- ARGV: the home's revision, snapshot id and position; the most entries to read, which may be 0, and
-- about the most bytes; and for each stratum, the microseconds by which its decisions are written off before their windows close.
-- Returns 'stale' if the partition has another revision. Otherwise: the time; the entries after the position;
-- whether they are all; the records that are due; how many of both kinds wait; the ms until more is due, or -1; the
-- traffic; and the primary, if there are entries.
-- include log/ageing
-- include join/records
-- include join/stream
-- include redis/primary
local MAX_UNPACKED = 4000  -- Lua's stack is small
local MAX_PAGE = 32
local COUNTS = {'decisions', 'rewarded', 'refused', 'refused_late', 'out_of_range', 'shown', 'heard'}
local revision, snapshot_id, position, limit, max_bytes = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local followed, published, generation = unpack(redis.call('HMGET', PARTITION, 'revision', 'snapshot_id', 'generation'))
if followed ~= revision then return 'stale' end

if published ~= snapshot_id then redis.call('HSET', PARTITION, 'snapshot_id', snapshot_id) end
if redis.call('ZCOUNT', PINS, NOW, '+inf') == 0 then
  local milliseconds, sequence = string.match(position, '(%d+)-(%d+)')
  redis.call('XTRIM', STREAM, 'MINID', milliseconds .. '-' .. sequence + 1)
end
if limit == 0 then return 1 end

local function ended(key, time)
  return redis.call('ZRANGE', key, '-inf', time, 'BYSCORE', 'LIMIT', 0, math.min(limit, MAX_UNPACKED))
end

local expired = ended(EXPIRING, NOW)
if #expired > 0 then forget(expired) end

-- An entry's size is not known until it is read, so each page is at most as long as all those before it.
local entries, bytes, last = {}, 0, position
repeat
  local count = math.min(math.max(#entries, 1), MAX_PAGE, limit - #entries)
  local page = redis.call('XRANGE', STREAM, '(' .. last, '+', 'COUNT', count)
  for _, entry in ipairs(page) do
    if bytes > max_bytes then break end
    entries[#entries + 1] = {entry[1], entry[2][2]}
    bytes, last = bytes + #entry[2][2], entry[1]
  end
until #page < count or #entries == limit or bytes > max_bytes
local is_all, waiting = #entries < limit and bytes <= max_bytes, redis.call('XLEN', STREAM)

local due, due_bytes, log_begins, wait = {}, 0, age_log()
local function wait_until(time)
  if time then wait = math.min(wait or math.huge, math.max(time - NOW, 0)) end
end

local whole_until = math.min(NOW, redis.call('ZRANGE', EXPIRING, 0, 0, 'WITHSCORES')[2] or NOW) - 1
for stratum = 0, STRATA do
  local low, lead, first = stratum * STRATUM, stratum > 0 and tonumber(ARGV[5 + stratum]) or 0, first_closing(stratum)
  wait_until(first and first - lead)
  if first and first - lead <= NOW then
    whole_until = math.min(whole_until, first)
    local most, from, to = math.ceil(limit / STRATA), integer(low), integer(low + NOW + lead)
    waiting = waiting + redis.call('ZCOUNT', CLOSING, from, to)
    for _, id in ipairs(redis.call('ZRANGE', CLOSING, from, to, 'BYSCORE', 'LIMIT', 0, most)) do
      if due_bytes > max_bytes then break end
      due[#due + 1] = {id, stratum, seen(id, redis.call('HGET', RECORDS, id) or '')}
      due_bytes = due_bytes + #due[#due][3] + #due[#due][5]
    end
  end
end

-- A record that is yet to be closed or swept still needs its dictionary and its trial, however late that is.
for ends, hash in pairs({[STICKY_ENDS] = STICKY, [DICTIONARY_ENDS] = DICTIONARIES}) do
  expired = ended(ends, whole_until)
  if #expired > 0 then
    redis.call('HDEL', hash, unpack(expired))
    redis.call('ZREM', ends, unpack(expired))
    if hash == STICKY then redis.call('ZREM', BY_KEY, unpack(expired)) end
  end
end
for _, key in ipairs({EXPIRING, STICKY_ENDS, DICTIONARY_ENDS}) do wait_until(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) end

local traffic = {generation = generation, log_begins = log_begins, counts = {}, recent = redis.call('LRANGE', RECENT, 0, -1)}
for i, total in ipairs(redis.call('HMGET', PARTITION, unpack(COUNTS))) do traffic.counts[COUNTS[i]] = tonumber(total) or 0 end
for _, field in ipairs(redis.call('HKEYS', PARTITION)) do
  local event = string.match(field, '^event_count:(.*)')
  if event then
    local count, total = unpack(redis.call('HMGET', PARTITION, field, 'event_total:' .. event))
    traffic.events = traffic.events or {}
    traffic.events[event] = {tonumber(count) or 0, tonumber(total) or 0}
  end
end
redis.call('DEL', RECENT)
return {NOW, entries, is_all and 1 or 0, due, waiting, wait and math.ceil(wait / 1000) or -1, cmsgpack.pack(traffic),
  #entries > 0 and primary() or {}}
