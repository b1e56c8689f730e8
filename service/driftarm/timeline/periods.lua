-- The dashboard's history: what the stats gained in each period, in three rings of fixed size.
local RINGS = {{seconds = 2, periods = 300}, {seconds = 60, periods = 360}, {seconds = 1800, periods = 672}}
local TOTALS = {'decisions', 'rewarded', 'refused', 'learned', 'reward_sum', 'estimated_regret', 'restarts',
  'refused_late', 'out_of_range', 'shown', 'set_aside', 'skipped_zeros'}
local KEPT_ACTIONS = 16
-- include timeline/activity
-- include timeline/events

-- A heavy-hitter sketch, after Space-Saving. A tally is {decisions, learned, reward, credit}. A newcomer is
-- credited with the most that it can have lost by being dropped, so a late favourite outlasts the early ones.
local function add_tallies(period, gained)
  local tallies, actions = period.tallies or {}, {}
  for action, gain in pairs(gained) do
    local tally = tallies[action] or {0, 0, 0, period.dropped or 0}
    for i = 1, 3 do tally[i] = tally[i] + gain[i] end
    tallies[action] = tally
  end
  for action in pairs(tallies) do actions[#actions + 1] = action end
  if #actions > KEPT_ACTIONS then
    local rank = {}
    for action, tally in pairs(tallies) do rank[action] = tally[1] + tally[2] + tally[4] end
    table.sort(actions, function(a, b) return rank[a] > rank[b] end)
    period.dropped = math.max(period.dropped or 0, rank[actions[KEPT_ACTIONS + 1]])
    for i = KEPT_ACTIONS + 1, #actions do tallies[actions[i]] = nil end
  end
  period.tallies = next(tallies) and tallies or nil
end

-- The tallies of about the latest decisions, whenever they were made. Older ones fade as new ones come.
local function add_to_latest(latest, gained, decisions)
  local DECISIONS = 1000
  local kept = math.max(math.min((DECISIONS - decisions) / math.max(latest.decisions, 1), 1), 0)
  for _, tally in pairs(latest.tallies or {}) do
    for i = 1, 4 do tally[i] = kept * tally[i] end
  end
  latest.decisions, latest.dropped = kept * latest.decisions + decisions, kept * (latest.dropped or 0)
  add_tallies(latest, gained)
  return latest
end

-- `traffic` is what `collect.lua` read of the partitions: counts, events, the latest actions, and when the log begins.
-- `breakdown` is that of the lessons just learned, if there were any.
local function extend_timeline(traffic, breakdown)
  if traffic.generation ~= redis.call('HGET', META, 'generation') then return end
  if redis.call('EXISTS', ACTION_CHANGES) == 1 then redis.call('HSET', META, 'log_begins', integer(traffic.log_begins)) end

  local totals, noted = redis.call('HMGET', META, unpack(TOTALS)), redis.call('HGET', META, 'noted')
  local before, gains = noted and cmsgpack.unpack(noted) or {}, {}
  for i, name in ipairs(TOTALS) do
    totals[i] = traffic.counts[name] or tonumber(totals[i]) or 0
    local gain = totals[i] - (before[i] or 0)
    -- A count falls only if Redis has lost some of the partition.
    if gain > 0 or gain < 0 and not traffic.counts[name] then gains[name] = gain end
  end
  local events = note_events(traffic.events)
  if not (next(gains) or events) then return end
  for name, gain in pairs(breakdown.gains or {}) do gains[name] = gain end

  local gained = breakdown.tallies or {}
  -- Only the latest actions were kept, so each stands for an equal share of the decisions.
  local recent = traffic.recent
  for _, action in ipairs(recent) do
    gained[action] = gained[action] or {0, 0, 0}
    gained[action][1] = gained[action][1] + (gains.decisions or 0) / #recent
  end

  local packed = redis.call('HGET', TIMELINE, 'activity')
  local activity = packed and cmsgpack.unpack(packed) or {}
  note_activity(activity, gains, totals[1], totals[2])
  if gains.decisions then activity.latest = add_to_latest(activity.latest or {decisions = 0}, gained, gains.decisions) end
  redis.call('HSET', TIMELINE, 'activity', cmsgpack.pack(activity))

  for _, ring in ipairs(RINGS) do
    local number = math.floor(NOW / 1e6 / ring.seconds)
    local field = ring.seconds .. ':' .. number % ring.periods
    local stored = redis.call('HGET', TIMELINE, field)
    local period = stored and cmsgpack.unpack(stored) or {}
    if period.start ~= number * ring.seconds then period = {start = number * ring.seconds} end
    for name, gain in pairs(gains) do period[name] = (period[name] or 0) + gain end
    add_tallies(period, gained)
    if events then add_events(period, events) end
    if breakdown.gains then period.lift, period.difference = breakdown.lift, breakdown.difference end
    redis.call('HSET', TIMELINE, field, cmsgpack.pack(period))
  end
  redis.call('HSET', META, 'noted', cmsgpack.pack(totals))
end
