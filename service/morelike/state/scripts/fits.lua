local LEASE = P .. 'fit-lease'

-- A sample of the collection for the lease-holder. From here on, removing a sampled image marks
-- the coming fit as stale.
function api.begin(owner, lease_ms, size)
  require_collection()
  if not call('SET', LEASE, owner, 'NX', 'PX', lease_ms) then return false end
  local sample = call('HRANDFIELD', P .. 'features', size, 'WITHVALUES')
  for index = 1, #sample, 2 do call('SADD', P .. 'sampled', sample[index]) end
  return {sample, call('HLEN', P .. 'features'), call('HGET', STATE, 'churn') or 0}
end

function api.renew(owner, lease_ms)
  return call('GET', LEASE) == owner and call('PEXPIRE', LEASE, lease_ms)
end

-- `sample` maps each sampled id to the SHA-1 of the features that the fit was made from.
function api.publish(owner, fit, size, churn, sample)
  require_collection()
  if call('GET', LEASE) ~= owner then return false end
  call('SET', P .. 'fit', fit)
  call('UNLINK', LEASE, P .. 'sampled')
  local stale = call('HGET', STATE, 'stale') or now_ms()
  call('HDEL', STATE, 'stale')
  for id, digest in pairs(cmsgpack.unpack(sample)) do
    call('SADD', P .. 'sampled', id)
    if redis.sha1hex(call('HGET', P .. 'features', id) or '') ~= digest then
      call('HSET', STATE, 'stale', stale)
    end
  end
  local name = call('HINCRBY', STATE, 'fits', 1) .. '-' .. owner
  call('HSET', STATE, 'fit', name, 'fit_size', size, 'fit_churn', churn)
  return name
end

function api.name()
  return call('EXISTS', P .. 'fit') == 1 and call('HGET', STATE, 'fit')
end

function api.read()
  return {call('HGET', STATE, 'fit'), call('GET', P .. 'fit')}
end

function api.status()
  local status = call('HMGET', STATE, 'fit_size', 'fit_churn', 'churn', 'stale')
  return {
    call('EXISTS', P .. 'fit'),
    tonumber(status[1] or 0),
    (status[3] or 0) - (status[2] or 0),
    status[4] and now_ms() - status[4],
  }
end

function api.hasten()
  if call('HEXISTS', STATE, 'stale') == 1 then call('HSET', STATE, 'stale', 0) end
end

return dispatch()
