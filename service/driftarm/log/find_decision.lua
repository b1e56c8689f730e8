#!lua flags=no-writes
-- One step of a search for the decision ARGV[2], backwards from the offset ARGV[3], in the log with the id ARGV[1].
-- Returns its offset and its entry; or else only the offset to go on from, which is -1 at the log's start.
-- include log/entries
local MAX_ENTRIES, MAX_BYTES = 500, 2 ^ 18
if redis.call('HGET', PARTITION, 'log_id') ~= ARGV[1] then return {-1} end

local entries = redis.call('XREVRANGE', LOG, ARGV[3], integer(math.max(ARGV[3] - MAX_BYTES, 0)), 'COUNT', MAX_ENTRIES)
if #entries == 0 then entries = redis.call('XREVRANGE', LOG, ARGV[3], '-', 'COUNT', 1) end  -- a large one
if #entries == 0 then return {-1} end
for _, entry in ipairs(entries) do
  local decision = select(2, values_of(entry)) == ARGV[2] and decision_in(entry)
  if decision then return {offset_of(entry), unpack(decision)} end
end
return {offset_of(entries[#entries]) - 1}
