-- The keys of a bandit's catalogue, which `keys.py` describes. They follow the bandit's other keys.
local FIRST_CATALOGUE_KEY = 17
local CATALOGUE, ACTIONS, ACTION_IDS, ACTION_CHANGES, OLD_ACTIONS = unpack(KEYS, FIRST_CATALOGUE_KEY)

-- Workers learn that a bandit has a catalogue from its revision, which they check in any case.
local function marked(revision)
  if redis.call('EXISTS', CATALOGUE) == 0 or string.sub(revision, -1) == '+' then return revision end
  return revision .. '+'
end

-- Versions are times, so a catalogue that is restored or made again never repeats one.
local function next_version(version)
  return string.format('%016d', math.max(NOW, (tonumber(version) or 0) + 1))
end
