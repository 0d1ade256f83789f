-- Comes before every script. ARGV is a function's name, a collection's generation, and the
-- function's arguments. Redis does not roll back, so each function checks before it writes.

local GENERATION = ARGV[2]
local P = ROOT .. 'c:' .. GENERATION .. ':'
local STATE = P .. 'state'
local call = redis.call
local api = {}

local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Ends the function with one of the errors of core/errors.py.
local function refuse(reason, message)
  error({refusal = 'REFUSED ' .. reason .. ' ' .. message})
end

local function refuse_unknown(id)
  refuse('NOT_FOUND', 'there is no image ' .. cjson.encode(id):gsub('\\/', '/'))
end

local function require_collection()
  if call('EXISTS', STATE) == 0 then refuse('NOT_FOUND', 'the collection has been deleted') end
end

-- Runs `write` unless this request has run before, and returns what it returned the first time.
local function once(request, write)
  if request == '' then return write() end
  local key = ROOT .. 'request:' .. request
  local earlier = call('GET', key)
  if earlier then return cmsgpack.unpack(earlier) end
  local result = write()
  call('SET', key, cmsgpack.pack(result), 'EX', RETRY_WINDOW_SECONDS)
  return result
end

-- A change's id is its number and the clock's microseconds. After a failover or a restore the
-- numbers repeat but the ids do not, so a server can tell that its history is not Redis's.
local function announce(id)
  local head = string.format('%d-%d', call('HINCRBY', STATE, 'changes', 1), call('TIME')[2])
  call('XADD', P .. 'changes', 'MAXLEN', '~', CHANGES_KEPT, head, 'id', id)
  call('HSET', STATE, 'head', head)
end

local function dispatch()
  local ok, result = pcall(api[ARGV[1]], unpack(ARGV, 3))
  if ok then return result end
  if type(result) == 'table' then return redis.error_reply(result.refusal or result.err) end
  return redis.error_reply(result)
end

