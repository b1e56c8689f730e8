-- The dashboard's history: what the stats gained in each period, in three rings of fixed size.
local RINGS = {{seconds = 2, periods = 300}, {seconds = 60, periods = 360}, {seconds = 1800, periods = 336}}
local TOTALS = {'decisions', 'rewarded', 'refused', 'learned', 'reward_sum', 'estimated_regret', 'restarts'}
local KEPT_ACTIONS = 12

local function commonest(counts)
  local actions, kept = {}, {}
  for action in pairs(counts) do actions[#actions + 1] = action end
  table.sort(actions, function(a, b) return counts[a] > counts[b] end)
  for i = 1, math.min(#actions, KEPT_ACTIONS) do kept[actions[i]] = counts[actions[i]] end
  return next(kept) and kept or nil
end

local function extend_timeline()
  local totals, noted = redis.call('HMGET', META, unpack(TOTALS)), redis.call('HGET', META, 'noted')
  local before, gains = noted and cmsgpack.unpack(noted) or {}, {}
  for i, name in ipairs(TOTALS) do
    totals[i] = tonumber(totals[i]) or 0
    if totals[i] ~= (before[i] or 0) then gains[name] = totals[i] - (before[i] or 0) end
  end
  if not next(gains) then return end

  -- RECENT keeps only the latest actions, so each stands for an equal share of the decisions.
  local recent = redis.call('LRANGE', RECENT, 0, -1)
  for _, ring in ipairs(RINGS) do
    local number = math.floor(NOW / 1e6 / ring.seconds)
    local slot = ring.seconds .. ':' .. number % ring.periods
    local stored = redis.call('HGET', TIMELINE, slot)
    local period = stored and cmsgpack.unpack(stored) or {}
    if period.start ~= number * ring.seconds then period = {start = number * ring.seconds} end
    for name, gain in pairs(gains) do period[name] = (period[name] or 0) + gain end
    local counts = period.actions or {}
    for _, action in ipairs(recent) do
      counts[action] = (counts[action] or 0) + (gains.decisions or 0) / #recent
    end
    period.actions = commonest(counts)
    redis.call('HSET', TIMELINE, slot, cmsgpack.pack(period))
  end
  redis.call('DEL', RECENT)
  redis.call('HSET', META, 'noted', cmsgpack.pack(totals))
end
