#!lua flags=no-writes
-- The entries from the offset ARGV[2] on. The reader keeps the decisions from the offset ARGV[3] on, so it is given
-- those as they come, and earlier ones only with their rewards. If ARGV[1] is not the log's id, the first offset
-- means nothing, and reading starts at the beginning. ARGV[4] is this partition's share of a page.
-- Returns the log's id, the next offset, the log's end, the bytes trimmed unread, the primary, and for each entry
-- its offset, a decision and a reward, either of which may be empty.
-- include log/entries
-- include redis/primary
local MAX_ENTRIES, MAX_BYTES = math.ceil(1000 * ARGV[4]), math.ceil(2 ^ 20 * ARGV[4])
local log_id, log_end = unpack(redis.call('HMGET', PARTITION, 'log_id', 'log_end'))
if not log_id then return nil end
log_end = tonumber(log_end) or 0

local asked, kept_from = math.min(ARGV[2], log_end), tonumber(ARGV[3]) or math.huge
if ARGV[1] ~= log_id then asked, kept_from = 0, kept_from < math.huge and 0 or kept_from end
local first = redis.call('XRANGE', LOG, integer(asked), '+', 'COUNT', 1)[1]
local start = first and offset_of(first) or log_end
local cursor, bytes, listed, is_sent = start, 0, {}, {}

local function sent(decision)
  local values = decision_in(decision)
  if not values then return {} end
  is_sent[offset_of(decision)], bytes = true, bytes + end_of(decision) - offset_of(decision)
  return {offset_of(decision), unpack(values)}
end

for _, entry in ipairs(redis.call('XRANGE', LOG, integer(start), integer(start + MAX_BYTES), 'COUNT', MAX_ENTRIES)) do
  cursor = end_of(entry)
  if not is_decision(entry) then
    local of = tonumber((values_of(entry)))
    listed[#listed + 1] = {offset_of(entry), sent(of < kept_from and not is_sent[of] and entry_at(of)), {values_of(entry)}}
  elseif offset_of(entry) >= kept_from then
    listed[#listed + 1] = {offset_of(entry), sent(entry), {}}
  end
  if bytes > MAX_BYTES then break end
end
return {log_id, cursor, log_end, start - asked, primary(), listed}
