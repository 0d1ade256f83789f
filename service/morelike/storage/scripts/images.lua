-- An image's record has `pending`, its adds still in the queue, oldest first; `ready`, the picture
-- that is searchable; and `failed`, the latest add if that failed. Adds are numbered as Redis
-- accepts them. Metadata travels with its add, so that a failed replacement changes nothing.

local IMAGES, METADATA = COLLECTION .. 'images', COLLECTION .. 'metadata'
local PENDING_ADDS = 100

local function load(id)
  local packed = call('HGET', IMAGES, id)
  return packed and cmsgpack.unpack(packed)
end

-- Numbers a caller's writes to these images.
local function note_writes(images)
  local before = call('HINCRBY', STATE, 'writes', #images) - #images
  for position, image in ipairs(images) do image.written = before + position end
end

-- The sorted sets of ids, and which images each one lists.
local LISTS = {
  ids = function() return true end,
  queued = function(image) return #image.pending > 0 end,
  failed = function(image) return #image.pending == 0 and image.failed end,
}

local function save_all(ids, images, updated)
  local packed, time = {}, updated or now_ms()
  for position, image in ipairs(images) do
    image.updated = time
    packed[position] = cmsgpack.pack(image)
  end
  set_fields(IMAGES, ids, packed)
  for list, is_member in pairs(LISTS) do
    local scored, others = {}, {}
    for position, id in ipairs(ids) do
      if is_member(images[position]) then
        scored[#scored + 1] = '0'
        scored[#scored + 1] = id
      else
        others[#others + 1] = id
      end
    end
    if #scored > 0 then call('ZADD', COLLECTION .. list, unpack(scored)) end
    if #others > 0 then call('ZREM', COLLECTION .. list, unpack(others)) end
  end
end

local function save(id, image, updated) save_all({id}, {image}, updated) end

-- Blobs to delete are recorded here first, so that a crash cannot leave one behind.
local garbage = {}
local function discard(version, ...)
  for _, kind in ipairs({...}) do
    garbage[#garbage + 1] = COLLECTION_UID .. '/' .. version .. '.' .. kind
    call('ZADD', ROOT .. 'garbage', now_ms(), garbage[#garbage])
  end
end

local function write_metadata(id, metadata)
  if (call('HGET', METADATA, id) or '{}') == metadata then return false end
  if metadata == '{}' then call('HDEL', METADATA, id) else call('HSET', METADATA, id, metadata) end
  return true
end

local function announce_metadata(id)
  local serving, next = require_collection()
  announce(serving, {id})
  if next then announce(next, {id}) end
end

-- Until all sessions have moved to a new feature version, it keeps the features of the images that
-- go, for their labels. Returns whether it has those of this one.
local function retire(feature_version, id)
  local features = call('HGET', prefix(feature_version) .. 'features', id)
  if features then call('HSET', prefix(feature_version) .. 'retired', id, features) end
  return call('HEXISTS', prefix(feature_version) .. 'retired', id) == 1
end

-- A feature version that is being extracted drops the old picture, and gets to a new one later.
local function drop_from_next(next, id, has_new_picture)
  if not retire(next, id) and not has_new_picture then
    call('HDEL', prefix(next) .. 'state', 'checked')
    call('HINCRBY', prefix(next) .. 'state', 'doubts', 1)
  end
  drop_features(next, id)
  call('HDEL', prefix(next) .. 'failures', id)
  call(has_new_picture and 'SADD' or 'SREM', prefix(next) .. 'todo', id)
end

local function set_pictures(ids, records)
  local serving, next = require_collection()
  write_features(serving, ids, records)
  for _, id in ipairs(next and ids or {}) do drop_from_next(next, id, true) end
end

local function drop_picture(id)
  local serving, next = require_collection()
  if call('HEXISTS', prefix(serving) .. 'state', 'moving') == 1 then retire(serving, id) end
  drop_features(serving, id)
  if next then drop_from_next(next, id, false) end
end

-- reextraction.lua says when a partition is sealed.
local function require_unsealed()
  if call('HEXISTS', STATE, 'sealed') == 1 then
    refuse('UNAVAILABLE', 'the collection is switching to another preset; try again')
  end
end

local function report_settled(ids, outcome)
  call('HINCRBY', ROOT .. 'totals', outcome, #ids)
  if call('EXISTS', COLLECTION .. 'events') == 1 then report(ids) end
end

local function describe(id)
  return {call('HGET', IMAGES, id), call('HGET', METADATA, id)}
end

-- Returns the version under which the add stands. If that is not the caller's, its blob is spare.
function api.add(request, id, version, digest, metadata, queue, most_jobs, only_if_absent)
  return once(request, function()
    require_collection()
    local image = load(id) or {pending = {}, created = now_ms()}
    if only_if_absent == '1' and (image.ready or #image.pending > 0) then
      refuse('ALREADY_EXISTS', 'image ' .. quoted(id) .. ' has a picture already')
    end
    if #image.pending == 0 and image.ready and image.ready.digest == digest then
      if metadata ~= '' and write_metadata(id, metadata) then announce_metadata(id) end
      image.failed = nil
      note_writes({image})
      save(id, image)
      return image.ready.version
    end
    local jobs = call('XLEN', ROOT .. queue) + call('XLEN', ROOT .. waiting_queue(COLLECTION_UID))
    if jobs >= most_jobs / PARTITIONS or #image.pending >= PENDING_ADDS then
      refuse('LIMIT_REACHED', 'too many adds are waiting for a worker; try again later')
    end
    enqueue(queue, id, version)
    note_writes({image})
    image.pending[#image.pending + 1] = {
      version = version,
      digest = digest,
      number = image.written,
      metadata = metadata ~= '' and metadata or nil,
    }
    save(id, image)
    return version
  end)
end

-- The first vector fixes the size of all.
function api.fix_dimensions(size)
  require_collection()
  local fixed = call('HGET', STATE, 'dimensions') or size
  if fixed ~= size then
    refuse('INVALID_ARGUMENT', 'the vector has ' .. size .. ' values, and those of this ' ..
      'collection have ' .. fixed)
  end
  call('HSET', STATE, 'dimensions', size)
end

-- Vectors need no worker, so this adds and commits at once. `fields` has each one's id, version,
-- digest, metadata and record in turn. A single vector may have a preview of that width and height.
-- Returns the first version, and the blobs to delete.
function api.put(request, fields, size, width, height)
  return once(request, function()
    api.fix_dimensions(size)
    fields = cmsgpack.unpack(fields)
    local ids, images, records, by_id, now = {}, {}, {}, {}, now_ms()
    for position = 1, #fields / 5 do
      local id, version, digest, metadata, record = unpack(fields, 5 * position - 4, 5 * position)
      local image = by_id[id] or load(id) or {pending = {}, created = now}
      if image.ready and (image.ready.width or 0) > 0 then discard(image.ready.version, 'jpg') end
      image.ready = {version = version, digest = digest, width = 0 + width, height = 0 + height}
      if metadata ~= '' then write_metadata(id, metadata) end
      ids[position], images[position], records[position], by_id[id] = id, image, record, image
    end
    note_writes(images)
    save_all(ids, images)
    set_pictures(ids, records)
    report_settled(ids, 'ready')
    return {fields[2], garbage}
  end)
end

function api.count_checked_add(seen)
  require_collection(true)
  if (call('HGET', STATE, 'checked_adds') or '0') ~= seen then
    refuse('CONFLICT', 'another picture has been added since the check for copies')
  end
  call('HINCRBY', STATE, 'checked_adds', 1)
end

-- Adds and commits a picture whose features are known. It overtakes the adds that are pending.
-- Unless `seen` is empty, no other add with such a check may have been counted since.
function api.put_described(request, id, version, digest, metadata, record, width, height, seen)
  return once(request, function()
    require_unsealed()
    require_collection()
    if seen ~= '' then api.count_checked_add(seen) end
    local image = load(id) or {pending = {}, created = now_ms()}
    for _, add in ipairs(image.pending) do
      if add.metadata then write_metadata(id, add.metadata) end
      discard(add.version, 'original', 'jpg')
    end
    if image.ready then discard(image.ready.version, 'jpg') end
    image.pending, image.failed = {}, nil
    image.ready = {version = version, digest = digest, width = 0 + width, height = 0 + height}
    if metadata ~= '' then write_metadata(id, metadata) end
    note_writes({image})
    save(id, image)
    set_pictures({id}, {record})
    report_settled({id}, 'ready')
    return {version, garbage}
  end)
end

-- Takes a job off its queue. Returns the image and the add's place in it, if the add still counts.
local function settle(queue, job, id, version)
  call('XACK', ROOT .. queue, 'workers', job)
  call('XDEL', ROOT .. queue, job)
  discard(version, 'original')
  local image = call('EXISTS', STATE) == 1 and load(id)
  for position, add in ipairs(image and image.pending or {}) do
    if add.version == version then return image, position end
  end
  if not (image and image.ready and image.ready.version == version) then
    discard(version, 'jpg')
  end
end

function api.commit(queue, job, id, version, features, width, height, seconds)
  require_unsealed()
  if (call('HGET', STATE, 'edition') or SCOPE) ~= SCOPE then
    refuse('CONFLICT', 'the collection has another preset now')
  end
  local image, position = settle(queue, job, id, version)
  if not image then return garbage end
  local add
  for _ = 1, position do
    add = table.remove(image.pending, 1)
    if add.metadata then write_metadata(id, add.metadata) end
    if add.version ~= version then discard(add.version, 'original', 'jpg') end
  end
  if image.ready then discard(image.ready.version, 'jpg') end
  if image.failed and image.failed.number < add.number then image.failed = nil end
  image.ready = {version = version, digest = add.digest, width = 0 + width, height = 0 + height}
  save(id, image)
  set_pictures({id}, {features})
  report_settled({id}, 'ready')
  call('HINCRBYFLOAT', ROOT .. 'totals', 'seconds', seconds)
  return garbage
end

function api.fail(queue, job, id, version, reason, message)
  local image, position = settle(queue, job, id, version)
  if not image then return garbage end
  local add = table.remove(image.pending, position)
  if not image.failed or image.failed.number < add.number then
    image.failed = {number = add.number, message = message}
  end
  discard(version, 'jpg')
  save(id, image)
  call('SET', COLLECTION .. 'failure:' .. version, reason .. ' ' .. message, 'EX',
    RETRY_WINDOW_SECONDS)
  report_settled({id}, 'failed')
  return garbage
end

-- `metadata` lists the image's own, then that of each pending add. It is written only if the image
-- is still as the caller read it. Returns whether it was.
local function update(id, seen_record, seen_metadata, metadata)
  local current = describe(id)
  if current[1] ~= seen_record or (current[2] or '') ~= seen_metadata then return false end
  local image = cmsgpack.unpack(seen_record)
  metadata = cmsgpack.unpack(metadata)
  for position, add in ipairs(image.pending) do
    add.metadata = add.metadata and metadata[position + 1]
  end
  if write_metadata(id, metadata[1]) and image.ready then announce_metadata(id) end
  note_writes({image})
  image.updated = now_ms()
  call('HSET', IMAGES, id, cmsgpack.pack(image))
  return true
end

function api.update(request, id, ...)
  local arguments = {...}
  return once(request, function()
    require_collection()
    if not update(id, unpack(arguments)) then
      refuse('CONFLICT', 'the image keeps changing; try again')
    end
    return describe(id)
  end)
end

-- `fields` has the arguments of `update` for each image in turn. Returns the ids of those that have
-- changed since they were read.
function api.update_all(request, fields)
  return once(request, function()
    require_collection()
    fields = cmsgpack.unpack(fields)
    local changed = {}
    for first = 1, #fields, 4 do
      if not update(unpack(fields, first, first + 3)) then changed[#changed + 1] = fields[first] end
    end
    return changed
  end)
end

function api.last_write(request)
  allow_when_full()
  return once(request, function() return tonumber(call('HGET', STATE, 'writes') or 0) end)
end

function api.require_known(request, ids)
  allow_when_full()
  once(request, function()
    require_collection()
    require_known(cmsgpack.unpack(ids))
    return 1
  end)
end

-- purges.lua says what happens next.
local function begin_purge(ids)
  local number = call('HINCRBY', STATE, 'purges', 1)
  local feature_versions = {require_collection()}
  for _, id in ipairs(ids) do
    call('ZADD', COLLECTION .. 'purging', number, id)
    for _, feature_version in ipairs(feature_versions) do
      if feature_version then call('HDEL', prefix(feature_version) .. 'retired', id) end
    end
  end
  call('ZADD', ROOT .. 'purging', now_ms(), COLLECTION_UID)
end

local function drop_ready_picture(id, image)
  call('HDEL', METADATA, id)
  if image.ready then
    discard(image.ready.version, 'jpg')
    drop_picture(id)
    image.ready = nil
  end
end

local function remove(id, image)
  for _, add in ipairs(image.pending) do discard(add.version, 'original', 'jpg') end
  call('HDEL', IMAGES, id)
  for list in pairs(LISTS) do call('ZREM', COLLECTION .. list, id) end
  drop_ready_picture(id, image)
end

-- Only the last pending add stays, with the metadata that it would have led to.
local function remove_all_but_last_add(id, image)
  local last = table.remove(image.pending)
  for position = #image.pending, 1, -1 do
    last.metadata = last.metadata or image.pending[position].metadata
    discard(image.pending[position].version, 'original', 'jpg')
  end
  image.pending = {last}
  drop_ready_picture(id, image)
  save(id, image)
end

-- Returns the number removed, and the blobs to delete. A purge takes unknown ids too.
function api.remove(request, ids, purge)
  allow_when_full()
  return once(request, function()
    require_collection()
    ids = cmsgpack.unpack(ids)
    local removed = 0
    for _, id in ipairs(ids) do
      local image = load(id)
      if image then
        remove(id, image)
        removed = removed + 1
      end
    end
    if purge == '1' then begin_purge(ids) end
    return {removed, garbage}
  end)
end

-- `fields` has in turn each image's id, its record as the caller read it, and whether its last
-- pending add stays. Returns the ids of those that have changed since, and the blobs to delete.
function api.remove_unchanged(fields, purge)
  allow_when_full()
  require_collection()
  fields = cmsgpack.unpack(fields)
  local removed, changed = {}, {}
  for first = 1, #fields, 3 do
    local id, seen, keeps_last_add = unpack(fields, first, first + 2)
    if call('HGET', IMAGES, id) == seen then
      local action = keeps_last_add == '1' and remove_all_but_last_add or remove
      action(id, cmsgpack.unpack(seen))
      removed[#removed + 1] = id
    else
      changed[#changed + 1] = id
    end
  end
  if purge == '1' and #removed > 0 then begin_purge(removed) end
  return {changed, garbage}
end

-- Some of the blobs that were discarded at least so long ago.
function api.garbage(age_ms, skipped, count)
  return call('ZRANGEBYSCORE', ROOT .. 'garbage', 0, now_ms() - age_ms, 'LIMIT', skipped, count)
end

-- Called for a feature version, it adds each image's features.
function api.read(ids)
  require_collection(true)
  local found = {}
  for position, id in ipairs(cmsgpack.unpack(ids)) do
    found[position] = describe(id)
    found[position][3] = SCOPE ~= COLLECTION_UID and call('HGET', VERSIONED .. 'features', id)
  end
  return found
end

-- `fields` has each image's id, record, metadata and features in turn.
function api.restore(fields, queue)
  require_collection()
  fields = cmsgpack.unpack(fields)
  for first = 1, #fields, 4 do
    local id, packed, metadata, features = unpack(fields, first, first + 3)
    local image = cmsgpack.unpack(packed)
    call('HSET', STATE, 'writes', math.max(image.written, call('HGET', STATE, 'writes') or 0))
    save(id, image, image.updated)
    if metadata ~= '' then write_metadata(id, metadata) end
    if features ~= '' then set_pictures({id}, {features}) end
    for _, add in ipairs(image.pending) do enqueue(queue, id, add.version) end
  end
end

return dispatch()
