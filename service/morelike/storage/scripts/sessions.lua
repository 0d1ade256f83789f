-- Takes a flat list with each label's id, sign, features and note in turn.
local function unpack_labels(packed)
  local fields, labels = cmsgpack.unpack(packed), {}
  for first = 1, #fields, 4 do labels[#labels + 1] = {unpack(fields, first, first + 3)} end
  return labels
end

local function look_up_labels(labels)
  local ids = {}
  for position, label in ipairs(labels) do ids[position] = label[1] end
  look_up(ids)
  return labels
end

local function expire_at(key, expiry)
  local listing = call('HGET', key, 'listing')
  call('HSET', key, 'expires', expiry)
  call('PEXPIREAT', key, expiry)
  call('ZADD', COLLECTION .. 'sessions', 0, listing)
  call('ZADD', COLLECTION .. 'expiries', expiry, listing)
end

local function prolong(key) expire_at(key, now_ms() + call('HGET', key, 'ttl')) end

local function unlist(listing)
  call('ZREM', COLLECTION .. 'sessions', listing)
  call('ZREM', COLLECTION .. 'expiries', listing)
  account(listing, 0)
end

local function require_ready(ids)
  require_known(ids)
  for _, id in ipairs(ids) do
    if not fact('features', id) then
      refuse('FAILED_PRECONDITION', 'image ' .. quoted(id) .. ' is queued or failed, not ready')
    end
  end
end

local function fill_in_features(labels)
  local ids = {}
  for _, label in ipairs(labels) do
    if label[3] == '' then ids[#ids + 1] = label[1] end
  end
  require_ready(ids)
  for _, label in ipairs(labels) do
    if label[3] == '' then label[3] = fact('features', label[1]) end
  end
  return labels
end

local function require_room_for_a_session()
  if call('ZCARD', COLLECTION .. 'expiries') >= MOST_SESSIONS then
    refuse('LIMIT_REACHED', 'the collection has ' .. MOST_SESSIONS ..
      ' sessions; delete some, or give them a shorter ttl')
  end
end

-- It starts as a copy of the concept `source`, or else with `labels`.
function api.create(request, session, listing, user, ttl_ms, most_bytes, source, labels)
  require_collection()
  session = once(request, function()
    require_room_for_a_session()
    local key = key_of(session)
    if source ~= '' then
      account(listing, bytes_with(open_to_write(source), {}), most_bytes)
      call('COPY', key_of(source), key)
      set_base(key, source, number_in(key, 'length'))
    else
      labels = fill_in_features(look_up_labels(unpack_labels(labels)))
      local bytes = bytes_with(key, labels)
      account(listing, bytes, most_bytes)
      call('HSET', key, 'edition', SCOPE, 'epoch', 0, 'labels', #labels, 'bytes', bytes)
      for _, label in ipairs(labels) do append(key, unpack(label)) end
    end
    call('HSET', key, 'user', user, 'created', now_ms(), 'ttl', ttl_ms, 'listing', listing)
    note_new_labels(key)
    prolong(key)
    return session
  end)
  return {session, api.read(session, 0, '')}
end

-- The label of a removed image can still be changed, on the features that the session has kept.
local function changes_among(key, labels)
  local stored, changes = {}, {}
  for _, label in ipairs(labels) do
    local id, sign, features, note = unpack(label)
    local _, old, kept, kept_note = unpack(entry(key, last_entry(key, id)))
    local whole = fact('features', id)
    if kept and not whole then
      features, note = kept, kept_note or ''
    else
      stored[#stored + 1] = id
      if features == '' then features = whole end
    end
    if sign ~= (old or '0') or (sign ~= '0' and features ~= kept) then
      changes[#changes + 1] = {id, sign, features, note}
    end
  end
  require_ready(stored)
  return changes
end

-- Sign 0 takes a label back. A label that brings no features gets those of its image.
function api.label(request, session, known, stamp, etag, most_bytes, labels)
  require_collection()
  once(request, function()
    local key = open_to_write(session)
    if etag ~= '' and etag ~= table.concat(call('HMGET', key, 'length', 'epoch'), '.') then
      refuse('CONFLICT', 'the session has changed since that etag; read it again')
    end
    apply(key, changes_among(key, look_up_labels(unpack_labels(labels))), most_bytes)
    prolong(key)
    return 1
  end)
  return api.read(session, known, stamp)
end

-- Stores a list of ids in one field, which counts towards the session's size.
local function write_ids(key, field, ids, most_bytes)
  local packed = cmsgpack.pack(ids)
  local bytes = bytes_with(key, {}) + #packed - call('HSTRLEN', key, field)
  account(call('HGET', key, 'listing'), bytes, most_bytes)
  call('HSET', key, field, packed, 'bytes', bytes)
end

local function read_ids(key, field)
  local packed = call('HGET', key, field)
  return packed and cmsgpack.unpack(packed) or {}
end

function api.audit(session, drawn, most_bytes)
  require_collection()
  local key = open(session)
  local ids, has = read_ids(key, 'audit'), {}
  local before = #ids
  for _, id in ipairs(ids) do has[id] = true end
  for _, id in ipairs(cmsgpack.unpack(drawn)) do
    if not has[id] then ids[#ids + 1] = id end
  end
  if #ids > MOST_AUDITED then
    refuse('LIMIT_REACHED', 'a session audits at most ' .. MOST_AUDITED .. ' images')
  end
  if #ids > before then write_ids(key, 'audit', ids, most_bytes) end
  return ids
end

-- A feed is a session with no labels, whose `events` are the ids of its latest clicks.
function api.record(request, session, listing, user, ttl_ms, most_bytes, clicked)
  require_collection()
  return once(request, function()
    local key = key_of(session)
    if call('EXISTS', key) == 0 then
      require_room_for_a_session()
      -- With room for the events, since a refusal below would leave the hash half made.
      account(listing, SESSION_OVERHEAD_BYTES + #clicked, most_bytes)
      call('HSET', key, 'edition', SCOPE, 'epoch', 0, 'labels', 0, 'length', 0, 'user', user,
        'created', now_ms(), 'ttl', ttl_ms, 'listing', listing)
      most_bytes = nil
    end
    local events = read_ids(key, 'events')
    for _, id in ipairs(cmsgpack.unpack(clicked)) do events[#events + 1] = id end
    write_ids(key, 'events', {unpack(events, math.max(1, #events - FEED_EVENTS + 1))}, most_bytes)
    prolong(key)
    return 1
  end)
end

function api.events(session)
  require_collection()
  return read_ids(key_of(session), 'events')
end

-- Returns whether the collection still has a concept.
function api.delete(request, session, version)
  allow_when_full()
  return once(request, function()
    local listing, held = unpack(call('HMGET', key_of(session), 'listing', 'version'))
    if version ~= '0' and held and held ~= version then
      refuse('CONFLICT', 'the concept has been saved again since version ' .. version)
    end
    if call('UNLINK', key_of(session)) == 0 then refuse_session(session) end
    if listing then
      unlist(listing)
    else
      call('ZREM', COLLECTION .. 'concepts', concept_of(session))
      if call('EXISTS', COLLECTION .. 'concepts') == 0 then
        call('UNLINK', COLLECTION .. 'events')
      end
    end
    return call('EXISTS', COLLECTION .. 'concepts')
  end)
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
  call('HSET', key, 'edition', SCOPE, 'purged', 0)
  if concept_of(session) then
    call('HSET', COLLECTION .. 'versions', session, call('HGET', key, 'version'))
    list_concept(session)
  else
    account(call('HGET', key, 'listing'), bytes_with(key, {}))
    expire_at(key, call('HGET', key, 'expires'))
  end
end

function api.unlist_expired(count)
  local expired = call('ZRANGE', COLLECTION .. 'expiries', 0, now_ms() - 1, 'BYSCORE', 'LIMIT',
    0, count)
  for _, listing in ipairs(expired) do unlist(listing) end
  return #expired
end

return dispatch()
