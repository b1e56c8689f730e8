#!lua flags=allow-oom
-- Take or renew the learner's lease, close the windows that are due, and read the head of the stream.
-- Returns 'leased' if another learner is at work. If the bandit's format is later than ARGV[4], it changes
-- nothing and returns that format. It runs even when Redis is full, since learning frees room.
-- include bandit
local MAX_UNPACKED = 4000  -- Lua's stack is small
local MAX_BYTES, MAX_PAGE = 4 * 2 ^ 20, 32
local learner, lease_ms, limit = ARGV[1], ARGV[2], tonumber(ARGV[3])
local format, revision, snapshot_id = unpack(redis.call('HMGET', META, 'format', 'revision', 'token'))
if not revision then return nil end
if tonumber(format) > tonumber(ARGV[4]) then return tonumber(format) end

-- A learner that knows only format 1 keeps taking the lease of a migrated bandit, though it cannot learn it.
-- So its lease, which is a process id and a random id with nothing after them, is not respected.
local holder = redis.call('GET', LEASE)
if holder and holder ~= learner and not string.match(holder, '^%d+ %x+$') then return 'leased' end
-- include records
-- include timeline

local function due(key, most)
  return most > 0 and redis.call('ZRANGE', key, '-inf', NOW, 'BYSCORE', 'LIMIT', 0, most) or {}
end

for _, id in ipairs(due(CLOSING, limit - redis.call('XLEN', STREAM))) do
  local record = read_record(id)
  release(record, record.silence)
  for _, slot in ipairs(slots_of(record)) do slot.ticket = false end
  record.draw = false
  if record.extra then record.extra.head = nil end
  write_record(id, record)
  redis.call('ZREM', CLOSING, id)
  redis.call('ZADD', EXPIRING, record.deadline + record.window, id)
  if bytes_read > MAX_BYTES then break end
end
close_log()
extend_timeline()

-- Trim the decisions older than `log_days`, and return the ms until there are more, or -1. An outcome has no
-- time, but one at the head of the log has lost its decision, and goes too.
local function trim_old_entries()
  local MAX_ENTRIES, MIN_WAIT_MS = 1000, 1000
  local offset, bytes, wait = 0, 0, 0
  for _ = 1, MAX_ENTRIES do
    local entry = redis.call('XRANGE', LOG, string.format('%d', offset), '+', 'COUNT', 1)[1]
    if not entry then wait = -1 break end
    if entry[2][1] == 'decision' then
      local _, time = cmsgpack.unpack_one(entry[2][2])
      local left = time + rules.log_age - NOW
      if left > 0 then wait = math.max(math.ceil(left / 1000), MIN_WAIT_MS) break end
    end
    local start, size = string.match(entry[1], '(%d+)-(%d+)')
    offset, bytes = start + size, bytes + size
    if bytes > MAX_BYTES then break end
  end
  if offset > 0 then redis.call('XTRIM', LOG, 'MINID', string.format('%d', offset)) end
  return wait
end
local idle_ms = rules.log_age and trim_old_entries() or -1

for ends, values in pairs({[EXPIRING] = RECORDS, [STICKY_ENDS] = STICKY}) do
  local expired = due(ends, math.min(limit, MAX_UNPACKED))
  if #expired > 0 then
    redis.call('HDEL', values, unpack(expired))
    redis.call('ZREM', ends, unpack(expired))
  end
end

-- An entry's size is not known until it is read, so each page is at most as long as all those before it.
local entries, bytes, from = {}, 0, '-'
repeat
  local count = math.min(math.max(#entries, 1), MAX_PAGE, limit - #entries)
  local page = redis.call('XRANGE', STREAM, from, '+', 'COUNT', count)
  for _, entry in ipairs(page) do
    if bytes > MAX_BYTES then break end
    local fields = entry[2]
    entries[#entries + 1] = {entry[1], fields[2], fields[4] or '', fields[6] or '', fields[5] == 'imported' and 1 or 0}
    bytes, from = bytes + #fields[2], '(' .. entry[1]
  end
until #page < count or #entries == limit or bytes > MAX_BYTES
if #entries > 0 then redis.call('SET', LEASE, learner, 'PX', lease_ms) end

for _, key in ipairs({CLOSING, EXPIRING, STICKY_ENDS}) do
  local first = redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
  local wait = first and math.max(0, math.ceil((first - NOW) / 1000))
  if wait and (idle_ms < 0 or wait < idle_ms) then idle_ms = wait end
end

-- One learner in each interval is told to take a checkpoint first. The first rewards only start the count.
local undone, due_at = unpack(redis.call('HMGET', META, 'undone', 'checkpoint_at'))
local checkpoint_is_due = #entries > 0 and (tonumber(due_at) or 0) <= NOW
if checkpoint_is_due then redis.call('HSET', META, 'checkpoint_at', string.format('%d', NOW + ARGV[5])) end
return {revision, snapshot_id, idle_ms, entries, tonumber(undone) or 0, checkpoint_is_due and due_at and 1 or 0}
