-- Comes before each script that reads sessions.
--
-- A session is one hash with one time to live. Its labels are a log: `sign:N`, `id:N`, `features:N`
-- and `note:N` for N from 1 to `length`. `at:ID` lists the entries of one image. An example that is
-- not a stored image has an empty id. A concept is such a hash with no time to live.

local CONCEPT = 'concept:'
local ENTRIES_AT_ONCE = 200
local ENTRY_OVERHEAD_BYTES, SESSION_OVERHEAD_BYTES = 300, 1000
local BATCH_MS = 2

local function key_of(session) return COLLECTION .. 'session:' .. session end

local function concept_of(session)
  return session:sub(1, #CONCEPT) == CONCEPT and session:sub(#CONCEPT + 1)
end

local function refuse_session(session)
  if concept_of(session) then
    refuse('NOT_FOUND', 'there is no concept ' .. quoted(concept_of(session)))
  end
  refuse('NOT_FOUND', 'there is no such session: it has expired or been deleted; query again')
end

local function number_in(key, field) return tonumber(call('HGET', key, field) or 0) end

local function entries_of(key, id)
  local packed = call('HGET', key, 'at:' .. id)
  return packed and cmsgpack.unpack(packed) or {}
end

-- The number of the image's last entry, or 0.
local function last_entry(key, id)
  local entries = entries_of(key, id)
  return entries[#entries] or 0
end

local function entry(key, n)
  return call('HMGET', key, 'id:' .. n, 'sign:' .. n, 'features:' .. n, 'note:' .. n)
end

local function blank(key, n)
  call('HDEL', key, 'id:' .. n, 'sign:' .. n, 'features:' .. n, 'note:' .. n)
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
    call('HSET', key_of(session), 'version', call('HINCRBY', COLLECTION .. 'versions', session, 1))
  end
end

-- Earlier entries have changed.
local function note_rewrite(session)
  call('HINCRBY', key_of(session), 'epoch', 1)
  next_version(session)
end

local function list_concept(session)
  call('ZADD', COLLECTION .. 'concepts', 0, concept_of(session))
  if call('EXISTS', COLLECTION .. 'events') == 0 then report({''}) end
end

-- `purging` has the images of the purges under way, each with the purge's number. A session's own
-- `purged` is the last such number before it was last labelled, so newer labels are spared.
local function ids_to_purge(key)
  if call('EXISTS', COLLECTION .. 'purging') == 0 then return {} end
  local since, length, ids = number_in(key, 'purged'), number_in(key, 'length'), {}
  if call('ZCOUNT', COLLECTION .. 'purging', '(' .. since, '+inf') <= length then
    return call('ZRANGE', COLLECTION .. 'purging', '(' .. since, '+inf', 'BYSCORE')
  end
  for number = 1, length do
    local id = call('HGET', key, 'id:' .. number)
    if id and tonumber(call('ZSCORE', COLLECTION .. 'purging', id) or 0) > since then
      ids[#ids + 1] = id
    end
  end
  return ids
end

local function purge(session)
  local key, changed = key_of(session), false
  for _, id in ipairs(ids_to_purge(key)) do
    local entries = entries_of(key, id)
    if #entries > 0 then
      local sign = number_in(key, 'sign:' .. entries[#entries])
      call('HDEL', key, 'at:' .. id)
      for _, number in ipairs(entries) do blank(key, number) end
      call('HINCRBY', key, 'labels', 0 - math.abs(sign))
      changed = true
    end
  end
  if changed then note_rewrite(session) end
end

local function look_up_labelled(key)
  local ids = {}
  for number = 1, PARTITIONS > 1 and number_in(key, 'length') or 0 do
    ids[number] = call('HGET', key, 'id:' .. number) or ''
  end
  look_up(ids)
end

-- After a re-extraction, a label gets its image's new features, or goes if there are none.
local function move_to_this_feature_version(session)
  local key, signs, count = key_of(session), {}, 0
  look_up_labelled(key)
  for number = 1, number_in(key, 'length') do
    local id, sign = unpack(entry(key, number))
    local features = id and (fact('features', id) or fact('retired', id))
    blank(key, number)
    if features then
      call('HSET', key, 'id:' .. number, id, 'sign:' .. number, sign, 'features:' .. number,
        features)
      signs[id] = sign
    elseif id then
      call('HDEL', key, 'at:' .. id)
    end
  end
  for _, sign in pairs(signs) do count = count + math.abs(sign) end
  call('HSET', key, 'edition', SCOPE, 'labels', count, 'threshold', 0, 'calibrated', 1)
  note_rewrite(session)
end

-- Returns the session's key, once purges and re-extractions have been applied to it.
local function open(session)
  local feature_version = call('HGET', key_of(session), 'edition')
  if not feature_version then refuse_session(session) end
  purge(session)
  if feature_version ~= SCOPE then move_to_this_feature_version(session) end
  return key_of(session)
end

-- Visits those of these sessions that exist, until time is up. Returns how many it got through.
local function for_some(sessions, visit)
  sessions = cmsgpack.unpack(sessions)
  local deadline = now_ms() + BATCH_MS
  for position, session in ipairs(sessions) do
    if call('EXISTS', key_of(session)) == 1 then
      local ok, problem = pcall(visit, session)
      -- What is done so far is reported first, so that it is not done again after the lookup.
      if not ok and problem.is_lookup and position > 1 then return position - 1 end
      if not ok then error(problem, 0) end
    end
    if now_ms() > deadline then return position end
  end
  return #sessions
end

-- Whether every label that stands could be described again for the next feature version.
local function is_portable(key)
  for n = 1, number_in(key, 'length') do
    local id, sign, note = unpack(call('HMGET', key, 'id:' .. n, 'sign:' .. n, 'note:' .. n))
    if id == '' then return false end
    if id and sign ~= '0' and last_entry(key, id) == n then
      if note or not (fact('features', id) or fact('retired_in_next', id)) then return false end
    end
  end
  return true
end

-- The state of the next feature version, if labels are being or have been checked for it.
local function checked_state()
  local next = call('HGET', STATE, 'next')
  local state = next and prefix(next) .. 'state'
  return state and call('HEXISTS', state, 'checked') == 1 and state
end

-- `open`, for a session whose labels `note_new_labels` will see.
local function open_to_write(session)
  local key = open(session)
  if checked_state() then look_up_labelled(key) end
  return key
end

-- Call it after labels have been written or copied into a session or concept.
local function note_new_labels(key)
  call('HSET', key, 'purged', call('HGET', STATE, 'purges') or 0)
  local state = checked_state()
  if state and not is_portable(key) then call('HDEL', state, 'checked') end
end

-- About what the session will take in Redis once it has these labels too.
local function bytes_with(key, labels)
  local bytes = call('HGET', key, 'bytes')
  if not bytes then
    local length = number_in(key, 'length')
    local entry_bytes = call('HSTRLEN', key, 'features:' .. length) + ENTRY_OVERHEAD_BYTES
    bytes = SESSION_OVERHEAD_BYTES + length * entry_bytes
  end
  for _, label in ipairs(labels) do
    bytes = bytes + 2 * #label[1] + #label[3] + #label[4] + ENTRY_OVERHEAD_BYTES
  end
  return tonumber(bytes)
end

-- `session-bytes` has each session's size under its listing, and their sum under its owner's tag,
-- with which a listing starts.
local function account(listing, bytes, most_bytes)
  local sizes, owner = COLLECTION .. 'session-bytes', listing:sub(1, TAG_LENGTH)
  local growth = bytes - number_in(sizes, listing)
  if most_bytes and growth > 0 and number_in(sizes, owner) + growth > tonumber(most_bytes) then
    refuse('LIMIT_REACHED',
      'the sessions of this API key in this collection take their limit of ' ..
      math.floor(most_bytes / 2 ^ 20) .. ' MiB; delete some, give them a shorter ttl, or raise ' ..
      '--max-session-mib')
  end
  call('HINCRBY', sizes, owner, string.format('%d', growth))
  if bytes > 0 then call('HSET', sizes, listing, bytes) else call('HDEL', sizes, listing) end
end

-- Each change has an id, a sign, features and a note. All of them are made, or none.
local function apply(key, changes, most_bytes)
  local count = number_in(key, 'labels')
  for _, change in ipairs(changes) do
    local old = change[1] == '' and 0 or number_in(key, 'sign:' .. last_entry(key, change[1]))
    count = count + math.abs(change[2]) - math.abs(old)
  end
  if count > MOST_LABELS or number_in(key, 'length') + #changes > MOST_LABEL_CHANGES then
    refuse('LIMIT_REACHED', 'a session holds at most ' .. MOST_LABELS .. ' labels and ' ..
      MOST_LABEL_CHANGES .. ' changes of label; start a new one')
  end
  local bytes = bytes_with(key, changes)
  account(call('HGET', key, 'listing'), bytes, most_bytes)
  call('HSET', key, 'labels', count, 'bytes', bytes)
  for _, change in ipairs(changes) do append(key, unpack(change)) end
  note_new_labels(key)
end

-- A concept's `revision` changes with each save. A session's `bases` has, for each concept that it
-- was reopened from or saved as, that concept's revision and the session's length at that time.
local function revision_of(concept) return call('HGET', key_of(concept), 'revision') or '' end

local function bases_of(key)
  local packed = call('HGET', key, 'bases')
  return packed and cmsgpack.unpack(packed) or {}
end

local function set_base(key, concept, length)
  local bases = bases_of(key)
  bases[concept] = {revision = revision_of(concept), length = length}
  call('HSET', key, 'bases', cmsgpack.pack(bases))
end

-- `stamp:N` is a hash of the log up to N.
local function stamp_at(key, number)
  local epoch, hash = unpack(call('HMGET', key, 'epoch', 'stamp:' .. number))
  return SCOPE .. ':' .. epoch .. ':' .. (hash or '')
end

-- The session and the collection's head, with some entries after the `known` that the caller holds.
-- If the caller's stamp differs, because of a purge, a failover or a restore, they start at the
-- first.
function api.read(session, known, stamp)
  require_collection()
  local key = open(session)
  local found = call('HMGET', key, 'user', 'created', 'expires', 'length', 'epoch', 'version',
    'threshold', 'calibrated', 'revision')
  known = stamp == stamp_at(key, known) and tonumber(known) or 0
  local entries, last = {}, math.min(found[4], known + ENTRIES_AT_ONCE)
  for number = known + 1, last do entries[#entries + 1] = entry(key, number) end
  local head = call('HMGET', VERSIONED .. 'state', 'head', 'fit')
  return {found, stamp_at(key, last), known, entries, head}
end

