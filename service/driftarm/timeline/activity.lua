-- What the dashboard needs to tell a bandit's state without reading its periods. `Activity` is the same in Python.
local function add_earned(earned, gains, now)
  local SECONDS, KEPT = 6 * 3600, 32
  local start = now - now % SECONDS
  if #earned == 0 or earned[#earned][1] < start then table.insert(earned, {start, 0, 0, 0}) end
  if #earned > KEPT then table.remove(earned, 1) end
  local last = earned[#earned]
  last[2] = last[2] + (gains.learned or 0) - (gains.imported or 0)
  last[3] = last[3] + (gains.reward_sum or 0) - (gains.imported_reward or 0)
  last[4] = last[4] + gains.reward_squares
  return earned
end

-- When a trouble was last seen, and the longest of the latest gaps in it, which halves with each new case.
local function sight(activity, trouble, count, now)
  local FIRST_GAP = 60
  if count <= 0 then return end
  activity.troubles = activity.troubles or {}
  local seen = activity.troubles[trouble]
  local gap = seen and math.max(now - seen[1], seen[2] / 2) or FIRST_GAP
  activity.troubles[trouble] = {now, gap / 2 ^ (count - 1)}
end

local function note_activity(activity, gains, decisions, rewarded)
  local SECONDS, FEW_DECISIONS, USUAL_GAPS, LULLS_REMEMBERED = 300, 20, 10, 8
  local now = NOW / 1e6
  local start = now - now % SECONDS
  if not activity.current or activity.current.start ~= start then
    activity.previous, activity.current = activity.current, {start = start}
  end
  local function add_to(counts)
    for _, name in ipairs({'decisions', 'rewarded', 'refused', 'refused_late', 'out_of_range'}) do
      if gains[name] then counts[name] = (counts[name] or 0) + gains[name] end
    end
    return counts
  end
  add_to(activity.current)
  sight(activity, 'unknown', (gains.refused or 0) - (gains.refused_late or 0), now)
  sight(activity, 'late', gains.refused_late or 0, now)
  sight(activity, 'out_of_range', gains.out_of_range or 0, now)
  sight(activity, 'set_aside', gains.set_aside or 0, now)
  sight(activity, 'skipped_zeros', gains.skipped_zeros or 0, now)
  if gains.reward_squares then activity.earned = add_earned(activity.earned or {}, gains, now) end
  if gains.decisions then activity.decided_at = now end
  if gains.rewarded then
    local lull = activity.missed_at and now - activity.missed_at
    if lull and (lull > (activity.lull or 0) / 2 or activity.missed_at > (activity.lull_until or 0)) then
      activity.lull, activity.lull_until = lull, now + LULLS_REMEMBERED * lull
    end
    activity.rewarded_at, activity.unrewarded, activity.missed_at = now, nil, nil
  else
    activity.unrewarded = add_to(activity.unrewarded or {start = math.floor(now)})
    local count = activity.unrewarded.decisions or 0
    local usual_gap = rewarded > 0 and (decisions - count) / rewarded or 0
    if count >= math.max(FEW_DECISIONS, USUAL_GAPS * usual_gap) then activity.missed_at = activity.missed_at or now end
  end
end
