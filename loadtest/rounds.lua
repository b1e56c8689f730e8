-- For wrk: decisions and rewards by turns, each reward for a decision made a while before.
-- Arguments: a file with the fields of one decision on each line; a prefix for ids; the size of a batch;
-- the chance of a click, or 0 for uniform rewards.
local questions, prefix, size, lag, click_rate = {}, nil, nil, nil, nil
local sent = 0

function init(args)
  for line in io.lines(args[1]) do questions[#questions + 1] = line end
  prefix, size, click_rate = args[2], tonumber(args[3]), tonumber(args[4])
  lag = size > 1 and 100 or 1000  -- in requests; far more than are ever in flight
end

local function reward()
  if click_rate > 0 then return math.random() < click_rate and 1 or 0 end
  return math.random(1000) / 1000
end

local function post(route, turn, fields)
  local items = {}
  for n = turn * size, (turn + 1) * size - 1 do
    items[#items + 1] = '{"id":"' .. prefix .. n .. '",' .. fields(n) .. '}'
  end
  local body = size > 1 and '{"requests":[' .. table.concat(items, ',') .. ']}' or items[1]
  return wrk.format('POST', size > 1 and route .. '/batch' or route, {['Content-Type'] = 'application/json'}, body)
end

function request()
  sent = sent + 1
  local surplus = sent - lag
  if surplus > 0 and surplus % 2 == 0 then
    -- From turn 2, since wrk never sends the first request that it asks for.
    return post('/reward', surplus / 2 + 1, function() return '"reward":' .. reward() end)
  end
  local turn = surplus > 0 and lag + (surplus + 1) / 2 or sent
  return post('/decide', turn, function(n) return questions[n % #questions + 1] end)
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(string.format('[%f, %f, %d]',
    summary.requests * 1e6 / summary.duration, latency:percentile(99) / 1e3, errors))
end
