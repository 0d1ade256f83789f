-- Comes before every script. ARGV is a function's name; a collection's uid or one of its feature
-- versions; this partition's number; the number of partitions; what lookups.lua has been given; and
-- the function's arguments. Redis does not roll back, so each function checks before it writes.
--
-- The one declared key names the partition, and never exists. So a cluster turns a script away while
-- it moves the partition's slot, and no script finds half of its keys gone.

local ROOT = KEYS[1]:match('^(.*)nothing$')
local PARTITION, PARTITIONS = tonumber(ARGV[3]), tonumber(ARGV[4])

-- Whether an image belongs to this partition.
local function is_here(id)
  return PARTITIONS == 1 or tonumber(redis.sha1hex(id):sub(1, 8), 16) % PARTITIONS == PARTITION
end

local function prefix(scope) return ROOT .. 'c:' .. scope .. ':' end

local SCOPE = ARGV[2]
local COLLECTION_UID = SCOPE:match('^[^:]*')
-- What the keys of the collection, and of that feature version, start with. Stored fields call a
-- uid 'generation' and a feature version 'edition'.
local COLLECTION, VERSIONED = prefix(COLLECTION_UID), prefix(SCOPE)
local STATE = COLLECTION .. 'state'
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

local function quoted(text) return (cjson.encode(text):gsub('\\/', '/')) end

-- Returns the feature version that serves, and the one that is being extracted, if any.
local function require_collection(or_next)
  local serving, next = unpack(call('HMGET', STATE, 'edition', 'next'))
  local is_open = SCOPE == COLLECTION_UID or SCOPE == serving or or_next and SCOPE == next
  if not serving or not is_open then
    refuse('NOT_FOUND', 'the collection has been deleted or re-extracted')
  end
  return serving, next
end

-- A full Redis refuses a script's first write if that can take memory, but none after it. So what
-- frees memory starts with a write that cannot.
local function allow_when_full() call('DEL', KEYS[1]) end

-- A write for the caller to wait for. A replica that has it has every earlier one.
function api.mark()
  allow_when_full()
  call('SET', ROOT .. 'mark', '')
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

-- An entry's id is its number and the clock's microseconds. After a failover or a restore the
-- numbers repeat but the ids do not, so a server can tell that its history is not Redis's.
local function append_to(stream, counters, kept, ids)
  local before = call('HINCRBY', counters, 'changes', #ids) - #ids
  local pattern, length, head = '%d-' .. call('TIME')[2], tostring(kept)
  for position, id in ipairs(ids) do
    head = pattern:format(before + position)
    call('XADD', stream, 'MAXLEN', '~', length, head, 'id', id)
  end
  call('HSET', counters, 'head', head)
end

-- Tells the background work of servers and workers to look at this feature version.
local function touch(feature_version) call('ZADD', ROOT .. 'touched', now_ms(), feature_version) end

-- For servers. One that is further behind than a quarter of the collection may as well rebuild.
local function announce(feature_version, ids)
  local keys = prefix(feature_version)
  local kept = math.ceil(math.max(CHANGES_KEPT / PARTITIONS, call('HLEN', keys .. 'features') / 4))
  append_to(keys .. 'changes', keys .. 'state', kept, ids)
  touch(feature_version)
end

-- For watchers of concepts. The stream exists only while the collection has one.
local function report(ids)
  append_to(COLLECTION .. 'events', STATE, math.ceil(EVENTS_KEPT / PARTITIONS), ids)
end

local function open_feature_version(feature_version, record)
  call('HSET', prefix(feature_version) .. 'state', 'record', record)
  announce(feature_version, {''})
end

-- The rest of its keys and blobs are cleared later, by whoever sees `deleted`.
local function close_scope(scope)
  if scope then
    call('UNLINK', prefix(scope) .. 'state')
    if PARTITION == HOME then call('SADD', ROOT .. 'deleted', scope) end
    call('SREM', ROOT .. 'reextracting', scope)
    call('ZREMRANGEBYSCORE', ROOT .. 'touched', 0, now_ms() - RETRY_WINDOW_SECONDS * 1000)
    if scope:find(':') then touch(scope) end
  end
end

local function set_fields(key, names, values)
  local arguments = {}
  for position, name in ipairs(names) do
    arguments[2 * position - 1], arguments[2 * position] = name, values[position]
  end
  call('HSET', key, unpack(arguments))
end

-- A fit that holds an image's old features becomes stale.
local function note_new_features(feature_version, ids)
  local keys = prefix(feature_version)
  local sampled = keys .. 'sampled'
  call('HINCRBY', keys .. 'state', 'churn', #ids)
  for _, id in ipairs(ids) do
    if call('SISMEMBER', sampled, id) == 1 then
      call('HSETNX', keys .. 'state', 'stale', now_ms())
    end
  end
  announce(feature_version, ids)
end

local function write_features(feature_version, ids, records)
  set_fields(prefix(feature_version) .. 'features', ids, records)
  note_new_features(feature_version, ids)
end

local function drop_features(feature_version, id)
  if call('HDEL', prefix(feature_version) .. 'features', id) == 1 then
    note_new_features(feature_version, {id})
  end
end

local function waiting_queue(collection_uid) return 'jobs:waiting:' .. collection_uid end

local function enqueue(queue, id, version)
  call('XADD', ROOT .. queue, '*', 'generation', COLLECTION_UID, 'id', id, 'version', version)
end

local function dispatch()
  local ok, result = pcall(api[ARGV[1]], unpack(ARGV, 6))
  if ok then return result end
  if type(result) == 'table' then return redis.error_reply(result.refusal or result.err) end
  return redis.error_reply(result)
end

