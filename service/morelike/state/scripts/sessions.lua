-- A session is one hash with one time to live. Its labels are a log: `sign:N`, `id:N`, `features:N`
-- and `note:N` for N from 1 to `length`. `at:ID` lists the entries of one image. An example that is
-- not a stored image has an empty id. A concept is such a hash with no time to live.

local CONCEPT = 'concept:'

local function key_of(session) return P .. 'session:' .. session end

local function concept_of(session)
  return session:sub(1, #CONCEPT) == CONCEPT and session:sub(#CONCEPT + 1)
end

local function refuse_session(session)
  if concept_of(session) then
    refuse('NOT_FOUND', 'there is no concept ' .. cjson.encode(concept_of(session)))
  end
  refuse('NOT_FOUND', 'there is no such session: it has expired or been deleted; query again')
end

local function entries_of(key, id)
  local packed = call('HGET', key, 'at:' .. id)
  return packed and cmsgpack.unpack(packed) or {}
end

local function entry(key, n)
  return call('HMGET', key, 'id:' .. n, 'sign:' .. n, 'features:' .. n, 'note:' .. n)
end

local function blank(key, n)
  call('HDEL', key, 'id:' .. n, 'sign:' .. n, 'features:' .. n, 'note:' .. n)
end

-- Takes a flat list with each label's id, sign, features and note in turn.
local function unpack_labels(packed)
  local fields, labels = cmsgpack.unpack(packed), {}
  for first = 1, #fields, 4 do labels[#labels + 1] = {unpack(fields, first, first + 3)} end
  return labels
end

local function append(key, id, sign, features, note)
  local number = call('HINCRBY', key, 'length', 1)
  local entries = entries_of(key, id)
  entries[#entries + 1] = number
  local before = call('HGET', key, 'stamp:' .. number - 1) or ''
  call('HSET', key, 'id:' .. number, id, 'sign:' .. number, sign, 'features:' .. number, features,
    'stamp:' .. number, redis.sha1hex(before .. sign .. id .. note .. features):sub(1, 12),
    'at:' .. id, cmsgpack.pack(entries))
  if note ~= '' then call('HSET', key, 'note:' .. number, note) end
end

local function next_version(session)
  if concept_of(session) then
    call('HSET', key_of(session), 'version', call('HINCRBY', P .. 'versions', session, 1))
  end
end

-- Earlier entries have changed.
local function note_rewrite(session)
  call('HINCRBY', key_of(session), 'epoch', 1)
  next_version(session)
end

local function expire_at(key, expiry)
  local listing = call('HGET', key, 'listing')
  call('HSET', key, 'expires', expiry)
  call('PEXPIREAT', key, expiry)
  call('ZADD', P .. 'sessions', 0, listing)
  call('ZADD', P .. 'expiries', expiry, listing)
end

local function prolong(key) expire_at(key, now_ms() + call('HGET', key, 'ttl')) end

local function list_concept(session)
  call('ZADD', P .. 'concepts', 0, concept_of(session))
  if call('EXISTS', P .. 'events') == 0 then report('') end
end

local function stored_features(id)
  local features = call('HGET', E .. 'features', id)
  if features then return features end
  if call('HEXISTS', P .. 'images', id) == 0 then refuse_unknown(id) end
  refuse('FAILED_PRECONDITION', 'image ' .. cjson.encode(id) .. ' is queued or failed, not ready')
end

-- After a re-extraction, a label gets its image's new features, or goes if there is no such image.
local function open(session)
  local key = key_of(session)
  local edition, length = unpack(call('HMGET', key, 'edition', 'length'))
  if not edition then refuse_session(session) end
  if edition == SCOPE then return key end
  local signs, count = {}, 0
  for number = 1, tonumber(length) do
    local id, sign = unpack(entry(key, number))
    local features = id and call('HGET', E .. 'features', id)
    blank(key, number)
    if features then
      call('HSET', key, 'id:' .. number, id, 'sign:' .. number, sign, 'features:' .. number, features)
      signs[id] = sign
    elseif id then
      call('HDEL', key, 'at:' .. id)
    end
  end
  for _, sign in pairs(signs) do count = count + math.abs(sign) end
  call('HSET', key, 'edition', SCOPE, 'labels', count, 'threshold', 0, 'calibrated', 1)
  note_rewrite(session)
  return key
end

-- `stamp:N` is a hash of the log up to N.
local function stamp_at(key, number)
  local epoch, hash = unpack(call('HMGET', key, 'epoch', 'stamp:' .. number))
  return SCOPE .. ':' .. epoch .. ':' .. (hash or '')
end

-- The session and the collection's head, with the entries after the `known` that the caller holds.
-- If the caller's stamp differs, because of a purge, a failover or a restore, it gets every entry.
function api.read(session, known, stamp)
  require_collection()
  local key = open(session)
  local found = call('HMGET', key, 'user', 'created', 'expires', 'length', 'epoch', 'version',
    'threshold', 'calibrated')
  known = stamp == stamp_at(key, known) and tonumber(known) or 0
  local entries = {}
  for number = known + 1, tonumber(found[4]) do entries[#entries + 1] = entry(key, number) end
  return {found, stamp_at(key, found[4]), known, entries, call('HMGET', E .. 'state', 'head', 'fit')}
end

-- It starts as a copy of the concept `source`, or else with `labels`.
function api.create(request, session, listing, user, ttl_ms, source, labels)
  require_collection()
  session = once(request, function()
    if call('ZCARD', P .. 'expiries') >= MOST_SESSIONS then
      refuse('LIMIT_REACHED', 'the collection has ' .. MOST_SESSIONS ..
        ' sessions; delete some, or give them a shorter ttl')
    end
    local key = key_of(session)
    if source ~= '' then
      call('COPY', open(source), key)
    else
      labels = unpack_labels(labels)
      for _, label in ipairs(labels) do
        if label[3] == '' then label[3] = stored_features(label[1]) end
      end
      call('HSET', key, 'edition', SCOPE, 'epoch', 0, 'labels', #labels)
      for _, label in ipairs(labels) do append(key, unpack(label)) end
    end
    call('HSET', key, 'user', user, 'created', now_ms(), 'ttl', ttl_ms, 'listing', listing)
    prolong(key)
    return session
  end)
  return {session, api.read(session, 0, '')}
end

-- Sign 0 takes a label back. A label that brings no features gets those of its image.
function api.label(request, session, known, stamp, etag, labels)
  require_collection()
  once(request, function()
    local key = open(session)
    local found = call('HMGET', key, 'length', 'epoch', 'labels')
    if etag ~= '' and etag ~= found[1] .. '.' .. found[2] then
      refuse('CONFLICT', 'the session has changed since that etag; read it again')
    end
    local changes, count = {}, tonumber(found[3])
    for _, label in ipairs(unpack_labels(labels)) do
      local id, sign, features, note = unpack(label)
      local entries = entries_of(key, id)
      local _, old, kept, kept_note = unpack(entry(key, entries[#entries] or 0))
      if kept and call('HEXISTS', E .. 'features', id) == 0 then
        features, note = kept, kept_note or ''
      else
        local whole = stored_features(id)
        if features == '' then features = whole end
      end
      if sign ~= (old or '0') or (sign ~= '0' and features ~= kept) then
        changes[#changes + 1] = {id, sign, features, note}
        count = count + math.abs(sign) - math.abs(old or 0)
      end
    end
    if count > MOST_LABELS or found[1] + #changes > MOST_LABEL_CHANGES then
      refuse('LIMIT_REACHED', 'a session holds at most ' .. MOST_LABELS .. ' labels and ' ..
        MOST_LABEL_CHANGES .. ' changes of label; start a new one')
    end
    call('HSET', key, 'labels', count)
    for _, change in ipairs(changes) do append(key, unpack(change)) end
    prolong(key)
    return 1
  end)
  return api.read(session, known, stamp)
end

-- Copies a session, which must still have the stamp that its threshold was calibrated on.
function api.save(request, session, stamp, concept, threshold, calibrated, replace)
  require_collection()
  once(request, function()
    local source, key = open(session), key_of(concept)
    if stamp ~= stamp_at(source, call('HGET', source, 'length')) then
      refuse('CONFLICT', 'the session changed while it was being saved; try again')
    end
    if call('EXISTS', key) == 1 then
      if replace ~= '1' then
        refuse('ALREADY_EXISTS', 'concept ' .. cjson.encode(concept_of(concept)) ..
          ' exists; replace it, or use another name')
      end
    elseif call('ZCARD', P .. 'concepts') >= MOST_CONCEPTS then
      refuse('LIMIT_REACHED', 'the collection has ' .. MOST_CONCEPTS .. ' concepts; delete one')
    end
    call('COPY', source, key, 'REPLACE')
    call('PERSIST', key)
    call('HDEL', key, 'listing')
    call('HSET', key, 'user', '', 'created', now_ms(), 'threshold', threshold,
      'calibrated', calibrated)
    next_version(concept)
    list_concept(concept)
    return 1
  end)
  return api.read(concept, 0, '')
end

function api.delete(request, session)
  allow_when_full()
  return once(request, function()
    local listing = call('HGET', key_of(session), 'listing')
    if call('UNLINK', key_of(session)) == 0 then refuse_session(session) end
    if listing then
      call('ZREM', P .. 'sessions', listing)
      call('ZREM', P .. 'expiries', listing)
    else
      call('ZREM', P .. 'concepts', concept_of(session))
      if call('EXISTS', P .. 'concepts') == 0 then call('UNLINK', P .. 'events') end
    end
    return 1
  end)
end

-- Blanks every entry of these images in these sessions.
function api.purge(sessions, ids)
  allow_when_full()
  local purged = {}
  for _, id in ipairs(cmsgpack.unpack(ids)) do purged['at:' .. id] = id end
  for _, session in ipairs(cmsgpack.unpack(sessions)) do
    local key = key_of(session)
    for _, field in ipairs(call('HKEYS', key)) do
      if purged[field] then
        local entries = entries_of(key, purged[field])
        call('HINCRBY', key, 'labels', 0 - math.abs(entry(key, entries[#entries])[2]))
        for _, number in ipairs(entries) do blank(key, number) end
        call('HDEL', key, field)
        note_rewrite(session)
      end
    end
  end
end

function api.dump(session)
  require_collection()
  return call('EXISTS', key_of(session)) == 1 and call('HGETALL', open(session))
end

function api.restore(session, fields)
  require_collection()
  local key = key_of(session)
  fields = cmsgpack.unpack(fields)
  for first = 1, #fields, 2 do call('HSET', key, fields[first], fields[first + 1]) end
  call('HSET', key, 'edition', SCOPE)
  if not concept_of(session) then return expire_at(key, call('HGET', key, 'expires')) end
  call('HSET', P .. 'versions', session, call('HGET', key, 'version'))
  list_concept(session)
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
