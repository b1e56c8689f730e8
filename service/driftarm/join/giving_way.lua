-- A large bandit gives way before Redis is full, so that the others, and its own rewards, still have room. It may
-- hold so many times the memory that is free: the dynamic threshold of Choudhury and Hahne (1998).
-- include log/room
local function is_too_large()
  local TIMES_FREE, LARGE_SHARE = 8, 1 / 4
  local used, limit = memory()
  if not limit or limit == 0 or used < TIMES_FREE * (limit - used) then return false end
  return bandit_bytes() > math.max(TIMES_FREE * (limit - used), LARGE_SHARE * used)
end

-- Shed the log if need be. Returns whether new decisions must be refused all the same, and the bytes shed.
-- Measuring takes time, so it is done about once in each 64 KiB, with the clock's last digits for dice.
local function give_way(was_too_large, bytes_sent)
  local shed = 0
  if not was_too_large and NOW % 2 ^ 16 >= bytes_sent then return false, shed end
  while is_too_large() do
    local dropped = halve_log()
    if dropped == 0 then
      if not was_too_large then redis.call('HSET', PARTITION, 'too_large', 1) end
      return true, shed
    end
    shed = shed + dropped
  end
  if was_too_large then redis.call('HDEL', PARTITION, 'too_large') end
  return false, shed
end
