#!lua flags=no-writes
-- One step of a search for the outcomes of the decision at the offset ARGV[2], forwards from the offset ARGV[3], in
-- the generation ARGV[1]. Returns the offset to go on from, and each outcome as its slot's place and its reward.
-- That offset is -1 if the log has been reset, or trimmed past ARGV[3].
-- include bandit
local MAX_ENTRIES, MAX_BYTES = 500, 2 ^ 18
local generation = redis.call('HGET', META, 'generation')
if not generation then return nil end
if generation ~= ARGV[1] then return {-1, {}} end

local wanted, outcomes = tonumber(ARGV[2]), {}
local entries = redis.call('XRANGE', LOG, ARGV[3], string.format('%d', ARGV[3] + MAX_BYTES), 'COUNT', MAX_ENTRIES)
if #entries == 0 or string.match(entries[1][1], '%d+') ~= ARGV[3] then return {-1, {}} end
for _, entry in ipairs(entries) do
  if entry[2][1] == 'outcome' then
    local logged_at, reward, slot = cmsgpack.unpack(entry[2][2])
    if logged_at == wanted then outcomes[#outcomes + 1] = {slot or 0, cmsgpack.pack(reward)} end
  end
end
local offset, size = string.match(entries[#entries][1], '(%d+)-(%d+)')
return {offset + size, outcomes}
