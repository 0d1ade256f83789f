-- A group starts at id 0, so that it sees the jobs that were queued before any worker ran.
function api.create_groups(...)
  for _, queue in ipairs({...}) do
    redis.pcall('XGROUP', 'CREATE', queue, 'workers', 0, 'MKSTREAM')
  end
end

return dispatch()
