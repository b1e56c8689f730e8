#!lua flags=no-writes
-- The outcomes logged from the offset ARGV[2] on, each joined to its decision. If ARGV[1] is not the bandit's
-- generation, that offset means nothing, and reading starts at the beginning.
-- Returns the generation, the next offset, the log's end, the bytes trimmed unread, the number of outcomes
-- whose decisions were trimmed, and the rest, each with its offset, that number so far, and its slot's place.
-- include bandit
local MAX_ENTRIES, MAX_BYTES = 1000, 2 ^ 20
local generation, log_end = unpack(redis.call('HMGET', META, 'generation', 'log_end'))
if not generation then return nil end
log_end = tonumber(log_end) or 0

local function entries(first, last, count)
  return redis.call('XRANGE', LOG, string.format('%d', first), string.format('%d', last), 'COUNT', count)
end

local function place(entry)
  local offset, size = string.match(entry[1], '(%d+)-(%d+)')
  return tonumber(offset), tonumber(size)
end

local asked = ARGV[1] == generation and math.min(ARGV[2], log_end) or 0
local first = entries(asked, log_end, 1)[1]
local start = first and place(first) or log_end
local cursor, orphans, bytes, joined = start, 0, 0, {}
for _, entry in ipairs(entries(start, start + MAX_BYTES, MAX_ENTRIES)) do
  local offset, size = place(entry)
  cursor = offset + size
  if entry[2][1] == 'outcome' then
    local logged_at, reward, slot = cmsgpack.unpack(entry[2][2])
    local decision = entries(logged_at, logged_at, 1)[1]
    if decision then
      joined[#joined + 1] = {decision[2][2], decision[2][4], cmsgpack.pack(reward), offset, orphans, slot or 0}
      bytes = bytes + select(2, place(decision))
      if bytes > MAX_BYTES then break end
    else
      orphans = orphans + 1
    end
  end
end
return {generation, cursor, log_end, start - asked, orphans, joined}
