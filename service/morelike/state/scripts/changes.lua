local function current(ids)
  if #ids == 0 then return {ids, {}, {}} end
  return {ids, call('HMGET', P .. 'features', unpack(ids)), call('HMGET', P .. 'metadata', unpack(ids))}
end

-- The present state of the images in up to `count` changes after `position`, and the last of those
-- changes. Returns nothing if `position` is not in this history.
function api.since(position, count)
  require_collection()
  local entries = call('XRANGE', P .. 'changes', position, '+', 'COUNT', count + 1)
  if #entries == 0 or entries[1][1] ~= position then return false end
  local ids = {}
  for index = 2, #entries do ids[index - 1] = entries[index][2][2] end
  return {entries[#entries][1], current(ids)}
end

function api.scan(cursor, count)
  require_collection()
  local page = call('HSCAN', P .. 'features', cursor, 'COUNT', count)
  local ids = {}
  for index = 1, #page[2], 2 do ids[#ids + 1] = page[2][index] end
  return {page[1], current(ids)}
end

return dispatch()
