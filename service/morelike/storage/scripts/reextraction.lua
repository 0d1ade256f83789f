-- The next feature version is filled from `todo`, which a scan of the ids and each new commit feed.
-- Once nothing is left, no image has failed and `due` has passed, it takes the place of the one
-- that serves. Unless it may drop labels, it also waits until `checked` says that none would be
-- lost. A write that makes that doubtful deletes `checked`. After the switch it is `moving`, until
-- every session has its features.
--
-- Each partition has its own `todo`, and the home decides. It numbers each change of its plan, and
-- lists the collection in `spreading` until the other partitions have followed. To switch, it has
-- them all `sealed`, so that they commit no picture, and then goes on only if all are complete. They
-- count the writes that make `checked` doubtful as `doubts`, whose sum the home is told.

local STATUS, TODO = VERSIONED .. 'state', VERSIONED .. 'todo'
local SCANNED_AT_ONCE = 200
-- After this long, whoever had the partitions sealed is taken for dead.
local SEALED_MS = 5000

local function is_next()
  return call('HGET', STATE, 'next') == SCOPE
end

local function revise_plan()
  if PARTITIONS > 1 and call('EXISTS', STATE) == 1 then
    call('HINCRBY', STATE, 'revision', 1)
    call('SADD', ROOT .. 'spreading', COLLECTION_UID)
  end
end

local function open_next(feature_version, record)
  call('HSET', STATE, 'next', feature_version)
  open_feature_version(feature_version, record)
  call('HSET', prefix(feature_version) .. 'state', 'scanned', '')
end

local function end_move(feature_version)
  call('HDEL', prefix(feature_version) .. 'state', 'moving')
  call('UNLINK', prefix(feature_version) .. 'retired')
end

local function is_complete(feature_version)
  local keys = prefix(feature_version)
  return call('HEXISTS', keys .. 'state', 'scanned') == 0
    and call('EXISTS', keys .. 'todo', keys .. 'failures') == 0
end

local function count_doubts(feature_version)
  return number_in(prefix(feature_version) .. 'state', 'doubts')
end

-- The arguments of `follow`, or nothing if the collection has been deleted.
function api.plan()
  local revision, serving, next, sealed =
    unpack(call('HMGET', STATE, 'revision', 'edition', 'next', 'sealed'))
  if not serving then
    call('SREM', ROOT .. 'spreading', COLLECTION_UID)
    return false
  end
  local record = next and call('HGET', prefix(next) .. 'state', 'record')
  local moving = call('HEXISTS', prefix(serving) .. 'state', 'moving')
  return {revision or 0, serving, next or '', record or '', sealed or '', moving}
end

-- Returns whether this partition has all features of the next version, and its doubts.
function api.follow(revision, serving, next, record, sealed, moving)
  if call('EXISTS', STATE) == 0 then return {0, 0} end
  if tonumber(revision) > number_in(STATE, 'revision') then
    local own = call('HMGET', STATE, 'edition', 'next')
    call('HDEL', STATE, 'next', 'sealed')
    call('HSET', STATE, 'revision', revision, 'edition', serving)
    for _, scope in ipairs(own) do
      if scope ~= serving and scope ~= next then close_scope(scope) end
    end
    if next == own[2] then
      call('HSET', STATE, 'next', next)
    elseif next ~= '' then
      open_next(next, record)
    end
    if sealed ~= '' then call('HSET', STATE, 'sealed', sealed) end
    if moving == '1' then
      call('HSET', prefix(serving) .. 'state', 'moving', 1)
    else
      end_move(serving)
    end
  end
  return {is_complete(next) and 1 or 0, count_doubts(next)}
end

function api.end_spreading(revision)
  if number_in(STATE, 'revision') == tonumber(revision) then
    call('SREM', ROOT .. 'spreading', COLLECTION_UID)
  end
end

-- With an empty record, it only ends a re-extraction that is under way.
function api.begin(request, record, drops_labels)
  return once(request, function()
    local next = call('HGET', STATE, 'next')
    if call('EXISTS', STATE) == 0 then refuse('NOT_FOUND', 'the collection has been deleted') end
    close_scope(next)
    call('HDEL', STATE, 'next', 'sealed')
    if record ~= '' then
      open_next(SCOPE, record)
      call('HSET', STATUS, 'drops_labels', drops_labels)
      call('SADD', ROOT .. 'reextracting', SCOPE)
    end
    revise_plan()
    return 1
  end)
end

function api.resume(drops_labels)
  local _, next = require_collection()
  if not next then return end
  local keys = prefix(next)
  for _, id in ipairs(call('HKEYS', keys .. 'failures')) do call('SADD', keys .. 'todo', id) end
  call('UNLINK', keys .. 'failures')
  call('HDEL', keys .. 'state', 'error', 'held')
  call('HSET', keys .. 'state', 'drops_labels', drops_labels)
end

local function scan()
  local after = call('HGET', STATUS, 'scanned')
  if not after or call('SCARD', TODO) >= SCANNED_AT_ONCE then return end
  local ids = call('ZRANGEBYLEX', COLLECTION .. 'ids', '(' .. after, '+', 'LIMIT', 0,
    SCANNED_AT_ONCE)
  if #ids == 0 then return call('HDEL', STATUS, 'scanned') end
  call('SADD', TODO, unpack(ids))
  call('HSET', STATUS, 'scanned', ids[#ids])
end

local function ready_version(id)
  local packed = call('HGET', COLLECTION .. 'images', id)
  local ready = packed and cmsgpack.unpack(packed).ready
  return ready and ready.version
end

local function labels_allow_switch()
  local drops_labels, checked = unpack(call('HMGET', STATUS, 'drops_labels', 'checked'))
  return drops_labels == '1' or checked == 'passed'
end

local function may_switch()
  local due = call('HGET', STATUS, 'due')
  return is_complete(SCOPE) and due and tonumber(due) <= now_ms() and labels_allow_switch()
end

local function switch()
  local record = call('HGET', STATUS, 'record')
  close_scope(call('HGET', STATE, 'edition'))
  call('HSET', STATE, 'edition', SCOPE)
  call('HDEL', STATE, 'next')
  call('HSET', ROOT .. 'collections', cjson.decode(record).name, record)
  call('HSET', STATUS, 'moving', 1)
  touch(SCOPE)
end

local function unseal()
  call('HDEL', STATE, 'sealed')
  revise_plan()
end

local function note_doubts(doubts)
  if number_in(STATE, 'doubts') ~= tonumber(doubts) then
    call('HDEL', STATUS, 'checked')
    call('HSET', STATE, 'doubts', doubts)
  end
end

function api.doubts() return count_doubts(SCOPE) end

-- Returns whether the other partitions must be sealed now. If there are none, it just switches.
function api.seal()
  if not is_next() or call('HEXISTS', STATE, 'sealed') == 1 or not may_switch() then return 0 end
  if PARTITIONS == 1 then
    switch()
    return 0
  end
  call('HSET', STATE, 'sealed', now_ms())
  revise_plan()
  return 1
end

-- Takes what the other partitions answered to that revision of the plan.
function api.decide(revision, are_complete, doubts)
  local is_current = number_in(STATE, 'revision') == tonumber(revision)
  if not (is_current and is_next() and call('HEXISTS', STATE, 'sealed') == 1) then return end
  note_doubts(doubts)
  if are_complete == '1' and may_switch() then switch() end
  unseal()
end

-- Returns the feature version's record with an image and its version. If there is none to do, it
-- returns whether this partition is complete.
function api.take()
  if not is_next() then return 0 end
  scan()
  local record = call('HGET', STATUS, 'record')
  while call('EXISTS', TODO) == 1 do
    local id = call('SRANDMEMBER', TODO)
    if ready_version(id) then return {record, id, ready_version(id)} end
    call('SREM', TODO, id)
  end
  return is_complete(SCOPE) and 1 or 0
end

local function claim(id, version)
  return is_next() and ready_version(id) == version and call('SREM', TODO, id) == 1
end

function api.commit(id, version, record)
  if claim(id, version) then
    write_features(SCOPE, {id}, {record})
    call('HDEL', STATUS, 'error')
  end
end

function api.fail(id, version, message)
  if claim(id, version) then call('HSET', VERSIONED .. 'failures', id, message) end
end

function api.note_obstacle(message)
  if is_next() then call('HSET', STATUS, 'error', message) end
end

function api.allow(delay_ms)
  if is_next() then call('HSETNX', STATUS, 'due', now_ms() + delay_ms) end
end

-- A check that is under way is joined, so that two workers do not undo each other's.
function api.next_step(token, doubts)
  if call('HEXISTS', STATUS, 'moving') == 1 then return {'move'} end
  if not is_next() then return {} end
  local sealed = call('HGET', STATE, 'sealed')
  if sealed and math.abs(now_ms() - sealed) > SEALED_MS then unseal() end
  note_doubts(doubts)
  if labels_allow_switch() or call('HEXISTS', STATUS, 'due') == 0 then return {} end
  call('HSETNX', STATUS, 'checked', token)
  return {'check', call('HGET', STATE, 'edition'), call('HGET', STATUS, 'checked')}
end

-- Called for the feature version that serves.
function api.require_portable(sessions)
  require_collection()
  return for_some(sessions, function(session)
    local key = open(session)
    look_up_labelled(key)
    if not is_portable(key) then
      local name = concept_of(session) and 'concept ' .. quoted(concept_of(session)) or 'a session'
      refuse('FAILED_PRECONDITION', name .. ' has learned from an upload, words, a box or a ' ..
        'removed image, which cannot be described again; delete it, or allow such labels to be ' ..
        'dropped (--drop-labels)')
    end
  end)
end

function api.end_check(token, obstacle)
  if not is_next() or labels_allow_switch() then return end
  if obstacle ~= '' then return call('HSET', STATUS, 'held', obstacle) end
  call('HDEL', STATUS, 'held')
  if call('HGET', STATUS, 'checked') == token then call('HSET', STATUS, 'checked', 'passed') end
end

function api.move(sessions)
  require_collection()
  return for_some(sessions, open)
end

function api.end_move()
  end_move(SCOPE)
  call('SREM', ROOT .. 'reextracting', SCOPE)
  revise_plan()
end

return dispatch()
