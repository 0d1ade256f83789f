-- A session is one hash with one time to live. Its labels are a log: `sign:N`, `id:N` and
-- `features:N` for N from 1 to `length`. `at:ID` lists the entries of one image. The query is
-- entry 1, with an empty id if it was uploaded.

local function key_of(session) return P .. 'session:' .. session end

local function refuse_session()
  refuse('NOT_FOUND', 'there is no such session: it has expired or been deleted; query again')
end

local function entries_of(key, id)
  local packed = call('HGET', key, 'at:' .. id)
  return packed and cmsgpack.unpack(packed) or {}
end

local function append(key, id, sign, features)
  local number = call('HINCRBY', key, 'length', 1)
  local entries = entries_of(key, id)
  entries[#entries + 1] = number
  local stamp = redis.sha1hex((call('HGET', key, 'stamp:' .. number - 1) or '') .. sign .. id)
  call('HSET', key, 'id:' .. number, id, 'sign:' .. number, sign, 'features:' .. number, features,
    'stamp:' .. number, stamp:sub(1, 12), 'at:' .. id, cmsgpack.pack(entries))
end

local function prolong(key)
  local found = call('HMGET', key, 'ttl', 'listing')
  local expiry = now_ms() + found[1]
  call('HSET', key, 'expires', expiry)
  call('PEXPIREAT', key, expiry)
  call('ZADD', P .. 'expiries', expiry, found[2])
end

local function stored_features(id)
  local features = call('HGET', P .. 'features', id)
  if features then return features end
  if call('HEXISTS', P .. 'images', id) == 0 then refuse_unknown(id) end
  refuse('FAILED_PRECONDITION', 'image ' .. cjson.encode(id) .. ' is queued or failed, not ready')
end

-- The session and the collection's head, with the entries after the `known` that the caller holds.
-- `stamp:N` is a hash of the log up to N. If the caller's differs, because of a purge, a failover
-- or a restore, it gets every entry.
local function read(session, known, stamp)
  local key = key_of(session)
  local found = call('HMGET', key, 'user', 'created', 'expires', 'length', 'epoch')
  if not found[1] then refuse_session() end
  local function stamp_at(number)
    return found[5] .. ':' .. (call('HGET', key, 'stamp:' .. number) or '')
  end
  known = stamp == stamp_at(known) and tonumber(known) or 0
  local entries = {}
  for number = known + 1, tonumber(found[4]) do
    entries[#entries + 1] = call('HMGET', key, 'id:' .. number, 'sign:' .. number, 'features:' .. number)
  end
  return {found, stamp_at(found[4]), known, entries, call('HMGET', STATE, 'head', 'fit')}
end

function api.read(session, known, stamp)
  require_collection()
  return read(session, known, stamp)
end

function api.create(request, session, listing, user, ttl_ms, id, features)
  require_collection()
  session = once(request, function()
    if id ~= '' then features = stored_features(id) end
    local key = key_of(session)
    call('HSET', key, 'user', user, 'created', now_ms(), 'ttl', ttl_ms, 'listing', listing,
      'epoch', 0, 'labels', 1)
    append(key, id, 1, features)
    call('ZADD', P .. 'sessions', 0, listing)
    prolong(key)
    return session
  end)
  return {session, read(session, 0, '')}
end

-- `labels` is a list of {id, sign}. Sign 0 takes a label back.
function api.label(request, session, known, stamp, etag, labels, most_labels, most_entries)
  require_collection()
  once(request, function()
    local key = key_of(session)
    local found = call('HMGET', key, 'length', 'epoch', 'labels')
    if not found[1] then refuse_session() end
    if etag ~= '' and etag ~= found[1] .. '.' .. found[2] then
      refuse('CONFLICT', 'the session has changed since that etag; read it again')
    end
    local changes, count = {}, tonumber(found[3])
    for _, label in ipairs(cmsgpack.unpack(labels)) do
      local id, sign = label[1], label[2]
      local entries, old, features = entries_of(key, id), 0, call('HGET', P .. 'features', id)
      local kept = ''
      if #entries > 0 then
        old = tonumber(call('HGET', key, 'sign:' .. entries[#entries]))
        kept = call('HGET', key, 'features:' .. entries[#entries])
      end
      features = features or (kept ~= '' and kept) or stored_features(id)
      if sign ~= old or (sign ~= 0 and features ~= kept) then
        changes[#changes + 1] = {id, sign, features}
        count = count + math.abs(sign) - math.abs(old)
      end
    end
    if count > tonumber(most_labels) or found[1] + #changes > tonumber(most_entries) then
      refuse('LIMIT_REACHED', 'a session holds at most ' .. most_labels .. ' labels and ' ..
        most_entries .. ' changes of label; start a new one')
    end
    call('HSET', key, 'labels', count)
    for _, change in ipairs(changes) do append(key, unpack(change)) end
    prolong(key)
    return 1
  end)
  return read(session, known, stamp)
end

function api.delete(request, session)
  return once(request, function()
    local listing = call('HGET', key_of(session), 'listing')
    if not listing then refuse_session() end
    call('UNLINK', key_of(session))
    call('ZREM', P .. 'sessions', listing)
    return call('ZREM', P .. 'expiries', listing)
  end)
end

-- Blanks every entry of these images in these sessions.
function api.purge(sessions, ids)
  local purged = {}
  for _, id in ipairs(cmsgpack.unpack(ids)) do purged['at:' .. id] = id end
  for _, session in ipairs(cmsgpack.unpack(sessions)) do
    local key = key_of(session)
    for _, field in ipairs(call('HKEYS', key)) do
      if purged[field] then
        local entries = entries_of(key, purged[field])
        call('HINCRBY', key, 'labels', 0 - math.abs(call('HGET', key, 'sign:' .. entries[#entries])))
        for _, number in ipairs(entries) do
          call('HDEL', key, 'id:' .. number, 'sign:' .. number, 'features:' .. number)
        end
        call('HDEL', key, field)
        call('HINCRBY', key, 'epoch', 1)
      end
    end
  end
end

function api.unlist_expired(count)
  local expired = call('ZRANGE', P .. 'expiries', 0, now_ms() - 1, 'BYSCORE', 'LIMIT', 0, count)
  for _, listing in ipairs(expired) do
    call('ZREM', P .. 'sessions', listing)
    call('ZREM', P .. 'expiries', listing)
  end
  return #expired
end

-- Adds blocks to a ranking, unless another call has done so first.
function api.extend_ranking(ranking, place, blocks, seconds)
  require_collection()
  local key = P .. 'ranking:' .. ranking
  if call('LLEN', key) == tonumber(place) then
    for _, block in ipairs(cmsgpack.unpack(blocks)) do call('RPUSH', key, block) end
  end
  return call('EXPIRE', key, seconds)
end

return dispatch()
