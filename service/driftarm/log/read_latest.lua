#!lua flags=no-writes
-- One step backwards from the offset ARGV[1], or from the log's end if that is +. Returns the offset to go on from,
-- which is -1 at the log's start, and the decisions that it passed, newest first.
-- include log/entries
local MAX_ENTRIES, MAX_BYTES = 500, 2 ^ 18
local newest = redis.call('XREVRANGE', LOG, ARGV[1], '-', 'COUNT', 1)[1]
if not newest then return {-1, {}} end

local start, decisions = integer(math.max(offset_of(newest) - MAX_BYTES, 0)), {}
local entries = redis.call('XREVRANGE', LOG, newest[1], start, 'COUNT', MAX_ENTRIES)
for _, entry in ipairs(entries) do
  decisions[#decisions + 1] = decision_in(entry)
end
return {offset_of(entries[#entries]) - 1, decisions}
