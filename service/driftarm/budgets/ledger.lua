-- The join's part in budgets and caps: reading them, checking that a decision's premises still hold, and
-- drawing on them. `ledgers.py` has the calls. It needs `join/records` and `budgets_version`.
-- include budgets/accounts
local REMEMBERED_HOURS = 7 * 24
local hour, visits = math.floor(NOW / 3600e6), 0

local function read_ledger(wanted)
  store_accounts()
  local entries = {}
  for i, budget in ipairs(wanted.budgets) do
    entries[i] = {}
    for j, hash in ipairs({BUDGETS, ACCOUNTS, REVIEWS}) do entries[i][j] = redis.call('HGET', hash, budget) or '' end
  end
  local pattern = #entries > 0 and wanted.hour ~= hour and redis.call('HGETALL', VISITS)
  return {'ledger', budgets_version or '', entries, wanted.unit and unexpired(wanted.unit) or '', pattern}
end

-- Every eligible budget is checked, and not only the one that was drawn. Otherwise the probabilities of the
-- others would be too low, in the decisions that raced with a budget's last.
local function still_holds(premises, seen_exposures)
  local wanted = premises.wanted
  if #wanted.budgets > 0 and (premises.version ~= (budgets_version or '') or NOW >= premises.before) then return false end
  if wanted.unit and unexpired(wanted.unit) ~= seen_exposures then return false end
  local limits = premises.limits
  for i = 1, #limits, 4 do
    if committed(limits[i], limits[i + 1], limits[i + 2] + 1) > limits[i + 3] then return false end
  end
  return true
end

local function draw_on_ledger(premises, exposures, ...)
  if #premises.wanted.budgets > 0 then visits = visits + 1 end
  for i, use in ipairs(premises.uses) do
    use_budget(use)
    local review = select(i, ...)
    if review ~= '' then redis.call('HSET', REVIEWS, use[1][1], review) end
  end
  if exposures ~= '' then keep_until(premises.exposures_end, premises.wanted.unit, exposures) end
end

local function close_ledger()
  store_accounts()
  if visits == 0 or redis.call('HINCRBY', VISITS, integer(hour), visits) > visits then return end
  for _, earlier in ipairs(redis.call('HKEYS', VISITS)) do
    if tonumber(earlier) < hour - REMEMBERED_HOURS - 1 then redis.call('HDEL', VISITS, earlier) end
  end
end
