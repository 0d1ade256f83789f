local function current(ids)
  if #ids == 0 then return {ids, {}, {}} end
  local features = call('HMGET', VERSIONED .. 'features', unpack(ids))
  return {ids, features, call('HMGET', COLLECTION .. 'metadata', unpack(ids))}
end

-- The present state of the images in up to `count` changes after `position`, and the last of those
-- changes. Returns nothing if `position` is not in this history.
function api.since(position, count)
  require_collection(true)
  local entries = call('XRANGE', VERSIONED .. 'changes', position, '+', 'COUNT', count + 1)
  if #entries == 0 or entries[1][1] ~= position then return false end
  local ids = {}
  for index = 2, #entries do ids[index - 1] = entries[index][2][2] end
  return {entries[#entries][1], current(ids)}
end

function api.read(ids)
  require_collection(true)
  return current(cmsgpack.unpack(ids))
end

function api.scan(after, count)
  require_collection(true)
  return current(call('ZRANGEBYLEX', COLLECTION .. 'ids', '(' .. after, '+', 'LIMIT', 0, count))
end

-- The position of the last event. A partition keeps events from when a watcher first asks.
function api.last_event()
  require_collection()
  if call('EXISTS', COLLECTION .. 'events') == 0 then report({''}) end
  return call('HGET', STATE, 'head')
end

function api.drop_events() call('UNLINK', COLLECTION .. 'events') end

-- The position and image of up to `count` events after `position` and up to `last`. Returns nothing
-- if `position` is not in this history.
function api.events(position, last, count)
  require_collection()
  local entries = call('XRANGE', COLLECTION .. 'events', position, last, 'COUNT', count + 1)
  if #entries == 0 or entries[1][1] ~= position then return false end
  local events = {}
  for index = 2, #entries do events[index - 1] = {entries[index][1], entries[index][2][2]} end
  return events
end

return dispatch()
