#!lua
-- Hand logged decisions to the learner, unless a batch with this mark has been taken before.
-- ARGV: the revision the tickets were made under, the mark, the backlog limit, their vectors' length or 0,
-- then each ticket and its reward as MessagePack.
-- include bandit
local MAX_MARKS = 100000
local revision, vector_length = unpack(redis.call('HMGET', META, 'revision', 'vector_length'))
if not revision then return nil end
if redis.call('SISMEMBER', IMPORTS, ARGV[2]) == 1 then return {'duplicate'} end
if revision ~= ARGV[1] then return {'stale'} end
if backlog() >= tonumber(ARGV[3]) then return {'overloaded'} end
if redis.call('SCARD', IMPORTS) >= MAX_MARKS then return {'too_many_imports', MAX_MARKS} end
if ARGV[4] ~= '0' then
  if (vector_length or ARGV[4]) ~= ARGV[4] then return {'vector_length', tonumber(vector_length)} end
  redis.call('HSET', META, 'vector_length', ARGV[4])
end

for i = 5, #ARGV, 2 do teach(ARGV[i], cmsgpack.unpack(ARGV[i + 1])) end
redis.call('SADD', IMPORTS, ARGV[2])
return {'accepted'}
