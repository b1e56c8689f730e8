-- The log has two kinds of entry:
--   a decision  time, id, draw, request
--   a reward    of (the offset of its decision), slot, reward, events (the total of each, as JSON, if it has had any)
-- An entry's id is <offset>-<size>, in bytes. So trimming by id bounds the log's size, and a reader can tell when
-- entries are missing.
--
-- A stream keeps the bytes of an entry that is deleted. So a request that has a unit lies in `unit_log`, from where
-- it can be erased, and its entry has an empty one. Under a decision's offset, that key has:
--   <offset>d<the offset of the unit's decision before, or -1> <request>
--   <offset>r<slot> <reward> <events>, for each reward, so that a unit's history needs no search
local function offset_of(entry)
  return tonumber(string.match(entry[1], '%d+'))
end

local function end_of(entry)
  local offset, size = string.match(entry[1], '(%d+)-(%d+)')
  return offset + size
end

local function is_decision(entry)
  return entry[2][1] == 'time'
end

-- The values of an entry's fields, in order. `decision_in` gives a decision's whole.
local function values_of(entry)
  local fields = entry[2]
  return fields[2], fields[4], fields[6], fields[8]
end

local function entry_at(offset)
  return redis.call('XRANGE', LOG, integer(offset), integer(offset), 'COUNT', 1)[1]
end

-- The offset of the unit's decision before this one, and this one's request. Nothing, if that is not kept.
local function unit_request(offset)
  local member = redis.call('ZRANGE', UNIT_LOG, integer(offset), integer(offset), 'BYSCORE', 'LIMIT', 0, 1)[1]
  if not member then return nil end
  local previous, start = string.match(member, 'd(%S+) ()')
  return tonumber(previous), string.sub(member, start)
end

-- Its time, id, draw and request; or nil, if it is no decision or has been erased.
local function decision_in(entry)
  if not (entry and is_decision(entry)) then return nil end
  local values = {values_of(entry)}
  if values[4] == '' then values[4] = select(2, unit_request(offset_of(entry))) end
  return values[4] and values
end

local function trim_log(offset)
  if offset > 0 and redis.call('XTRIM', LOG, 'MINID', integer(offset)) > 0 then
    for _, key in ipairs({UNIT_LOG, UNIT_HEADS}) do redis.call('ZREMRANGEBYSCORE', key, '-inf', '(' .. integer(offset)) end
  end
end
