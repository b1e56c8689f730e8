#!lua flags=no-writes
-- The decision ARGV[1], which if it had a unit is at the offset ARGV[2] of the log. Returns the time; its record and
-- outcomes; its entry in the log; and the rewards that are kept beside a unit's request. Any may be empty.
-- include log/entries
-- include join/records
if redis.call('EXISTS', PARTITION) == 0 then return nil end
local record, offset, rewards = redis.call('HGET', RECORDS, ARGV[1]), tonumber(ARGV[2]), {}
local logged_at = record and select(2, struct.unpack(HEAD, record))
if offset and offset ~= logged_at then record = nil end  -- a later decision has taken its id
offset = offset or logged_at or -1

for _, member in ipairs(redis.call('ZRANGE', UNIT_LOG, integer(offset), integer(offset), 'BYSCORE', 'LIMIT', 1, -1)) do
  rewards[#rewards + 1] = {string.match(member, 'r(%d+) (%S+) (.*)')}
end
return {NOW, record and {seen(ARGV[1], record)} or {}, offset >= 0 and decision_in(entry_at(offset)) or {}, rewards}
