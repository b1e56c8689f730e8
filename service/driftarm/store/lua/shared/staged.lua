-- Backing up and restoring go through staged copies of a bandit's keys, which expire if they are abandoned.
-- KEYS: all the bandit's keys, then the staged copies. ARGV: the step, how many keys the bandit has, for each
-- copy the place of its original, and the step's arguments. Fill `handle` with steps, and call `run_step` last.
-- include bandit
local step, own = ARGV[1], tonumber(ARGV[2])
local originals, copies = {}, {unpack(KEYS, own + 1)}
for i = 1, #copies do originals[i] = KEYS[tonumber(ARGV[2 + i])] end
local handle = {}

local function copy_of(key)
  for i, original in ipairs(originals) do
    if original == key then return copies[i] end
  end
end

local function run_step()
  local SECONDS = 300
  if step ~= 'begin' and redis.call('EXISTS', copy_of(META)) == 0 then return 'expired' end
  local result = handle[step](unpack(ARGV, 3 + #copies))
  for _, copy in ipairs(copies) do redis.call('EXPIRE', copy, SECONDS) end
  return result
end
