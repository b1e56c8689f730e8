#!lua flags=no-writes
-- The ids of the slots of the decision ARGV[1], in a list of one; or an empty list, if it has no record.
-- include bandit
if redis.call('HEXISTS', META, 'revision') == 0 then return nil end
-- include records
local record = read_record(ARGV[1])
if not record then return {} end
local ids = {}
for i, slot in ipairs(record.extra and record.extra.slots or {}) do ids[i] = slot.id end
return {ids}
