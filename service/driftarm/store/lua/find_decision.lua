#!lua flags=no-writes
-- One step of a search for the decision ARGV[2], backwards from the offset ARGV[3], in the generation ARGV[1].
-- Returns its offset, decision and request; or else only the offset to go on from, which is -1 at the log's start.
-- include bandit
local MAX_ENTRIES, MAX_BYTES = 500, 2 ^ 18
local generation = redis.call('HGET', META, 'generation')
if not generation then return nil end
if generation ~= ARGV[1] then return {-1} end

local function offset_of(entry)
  return tonumber(string.match(entry[1], '%d+'))
end

local from = string.format('%d', math.max(ARGV[3] - MAX_BYTES, 0))
local entries = redis.call('XREVRANGE', LOG, ARGV[3], from, 'COUNT', MAX_ENTRIES)
if #entries == 0 then entries = redis.call('XREVRANGE', LOG, ARGV[3], '-', 'COUNT', 1) end  -- a large one
if #entries == 0 then return {-1} end
for _, entry in ipairs(entries) do
  local fields = entry[2]
  if fields[1] == 'decision' and select(3, cmsgpack.unpack_limit(fields[2], 2)) == ARGV[2] then
    return {offset_of(entry), fields[2], fields[4]}
  end
end
return {offset_of(entries[#entries]) - 1}
