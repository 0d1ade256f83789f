-- The next edition is filled from `todo`, which a scan of the ids and each new commit feed. Once
-- nothing is left and `due` has passed, it takes the place of the one that serves.

local STATUS, TODO = E .. 'state', E .. 'todo'
local SCANNED_AT_ONCE = 200

local function is_next()
  return call('HGET', STATE, 'next') == SCOPE
end

-- With an empty record, it only ends a re-extraction that is under way.
function api.begin(request, record)
  return once(request, function()
    local next = call('HGET', STATE, 'next')
    if call('EXISTS', STATE) == 0 then refuse('NOT_FOUND', 'the collection has been deleted') end
    close_scope(next)
    call('HDEL', STATE, 'next')
    if record ~= '' then
      call('HSET', STATE, 'next', SCOPE)
      open_edition(SCOPE, record)
      call('HSET', STATUS, 'scanned', '')
      call('SADD', ROOT .. 'reextracting', SCOPE)
    end
    return 1
  end)
end

local function scan()
  local after = call('HGET', STATUS, 'scanned')
  if not after or call('SCARD', TODO) >= SCANNED_AT_ONCE then return end
  local ids = call('ZRANGEBYLEX', P .. 'ids', '(' .. after, '+', 'LIMIT', 0, SCANNED_AT_ONCE)
  if #ids == 0 then return call('HDEL', STATUS, 'scanned') end
  call('SADD', TODO, unpack(ids))
  call('HSET', STATUS, 'scanned', ids[#ids])
end

local function ready_version(id)
  local packed = call('HGET', P .. 'images', id)
  local ready = packed and cmsgpack.unpack(packed).ready
  return ready and ready.version
end

-- Returns the edition's record with an image and its version; 1 after a switch; or nothing.
function api.take()
  if not is_next() then return false end
  scan()
  local record = call('HGET', STATUS, 'record')
  while call('EXISTS', TODO) == 1 do
    local id = call('SRANDMEMBER', TODO)
    if ready_version(id) then return {record, id, ready_version(id)} end
    call('SREM', TODO, id)
  end
  local due = tonumber(call('HGET', STATUS, 'due') or '')
  if call('HEXISTS', STATUS, 'scanned') == 1 or not due or due > now_ms() then return false end
  close_scope(call('HGET', STATE, 'edition'))
  call('HSET', STATE, 'edition', SCOPE)
  call('HDEL', STATE, 'next')
  call('HSET', ROOT .. 'collections', cjson.decode(record).name, record)
  call('SREM', ROOT .. 'reextracting', SCOPE)
  return 1
end

function api.commit(id, version, record)
  if is_next() and ready_version(id) == version and call('SREM', TODO, id) == 1 then
    write_features(SCOPE, id, record)
  end
end

function api.fail(id, version, message)
  if is_next() and ready_version(id) == version then call('HSET', STATUS, 'error', message) end
end

function api.allow(delay_ms)
  if is_next() then call('HSETNX', STATUS, 'due', now_ms() + delay_ms) end
end

return dispatch()
