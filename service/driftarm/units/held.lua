-- Where a unit is held. ARGV: its hash, which also begins its sticky keys in `by_key`; the key of its open decisions
-- there; the key of its exposures; and the most of each kind to take.
-- include log/entries
-- include join/records
-- include join/by_key
local unit, open_key, caps_key, most = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
if redis.call('EXISTS', PARTITION) == 0 then return nil end

-- The id, offset and time of each of its decisions in the log, newest first; and the offset of the next, if any is left.
local function logged()
  local MAX_BYTES = 4 * 2 ^ 20
  local found, bytes, offset = {}, 0, tonumber(redis.call('ZSCORE', UNIT_HEADS, unit))
  while offset do
    local previous, request = unit_request(offset)
    if not previous then break end
    if #found == most or bytes > MAX_BYTES then return found, offset end
    local time, id = values_of(entry_at(offset))
    found[#found + 1] = {id, offset, time}
    offset, bytes = previous, bytes + #request
  end
  return found
end

-- Each as its member of `by_key`, and its own key.
local function sticky_keys()
  local found = {}
  for i, member in ipairs(redis.call('ZRANGE', BY_KEY, '[' .. unit, '(' .. unit .. 'g', 'BYLEX', 'LIMIT', 0, most)) do
    found[i] = {member, string.sub(member, #unit + 1, -2)}
  end
  return found
end
