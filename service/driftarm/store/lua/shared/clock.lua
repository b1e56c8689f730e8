-- Time comes from Redis, in microseconds, so that workers' clocks do not matter.
local clock = redis.call('TIME')
local NOW = clock[1] * 1e6 + clock[2]
