local COLLECTIONS = ROOT .. 'collections'

function api.create(request, name, record)
  return once(request, function()
    if call('HSETNX', COLLECTIONS, name, record) == 0 then
      refuse('ALREADY_EXISTS', "collection '" .. name .. "' exists; open it, or use another name")
    end
    call('HSET', STATE, 'record', record)
    announce('')
    return record
  end)
end

-- The rest of the collection's keys and blobs are cleared later, by whoever sees `deleted`.
function api.delete(request, name)
  return once(request, function()
    local record = call('HGET', COLLECTIONS, name)
    if not record then refuse('NOT_FOUND', "there is no collection '" .. name .. "'") end
    local generation = cjson.decode(record).generation
    call('HDEL', COLLECTIONS, name)
    call('UNLINK', ROOT .. 'c:' .. generation .. ':state')
    call('SADD', ROOT .. 'deleted', generation)
    return generation
  end)
end

function api.counts()
  return {call('HLEN', P .. 'features'), call('ZCARD', P .. 'queued'), call('ZCARD', P .. 'failed')}
end

return dispatch()
