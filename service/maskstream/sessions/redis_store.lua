#!lua flags=allow-oom
-- Every operation of the Redis store. ARGV[1] is a JSON request, whose binary values are positions in ARGV.
-- A script does not roll back, so each operation checks first and writes after. It runs even when Redis is full:
-- `has_room` refuses new input long before that, and the commits that free memory must always go through.

local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local PREFIX = 'maskstream:'
local QUEUE, GROUP = PREFIX .. 'queue', 'workers'
local OPEN, QUEUED, WORKERS = PREFIX .. 'open', PREFIX .. 'queued', PREFIX .. 'workers'
local SHARED_TTL = 30 * 86400 * 1000
local INPUT_SHARE = 0.8 -- Of maxmemory. The rest is for the results of work already taken.

local function key(session, list)
  return PREFIX .. '{' .. session .. '}' .. (list and ':' .. list or '')
end

local function publish(topic, session)
  redis.call('PUBLISH', request.channels .. topic, session)
end

local function keep_shared(name, ttl)
  if redis.call('PTTL', name) < math.max(ttl or 0, SHARED_TTL / 2) then
    redis.call('PEXPIRE', name, (ttl or 0) + SHARED_TTL)
  end
end

local function has_room(share)
  local info = redis.call('INFO', 'memory') -- This counts the request's own bytes too.
  local most = tonumber(string.match(info, '\nmaxmemory:(%d+)'))
  return most == 0 or tonumber(string.match(info, '\nused_memory:(%d+)')) <= most * share
end

local function queued(session)
  return tonumber(redis.call('HGET', QUEUED, session)) or 0
end

local function set_queued(session, bytes)
  local growth = bytes - queued(session)
  if growth == 0 then return end
  redis.call('HINCRBY', QUEUED, 'total', string.format('%d', growth))
  if bytes == 0 then redis.call('HDEL', QUEUED, session) else redis.call('HSET', QUEUED, session, bytes) end
  keep_shared(QUEUED)
end

local function drop_ticket(ticket)
  redis.call('XACK', QUEUE, GROUP, ticket)
  redis.call('XDEL', QUEUE, ticket)
end

local function dequeue(session)
  local ticket = redis.call('HGET', key(session), 'ticket')
  if ticket then drop_ticket(ticket) end
  redis.call('HDEL', key(session), 'ticket', 'fence')
end

local function finish(session)
  dequeue(session)
  set_queued(session, 0)
  redis.call('ZREM', OPEN, session)
  redis.call('ZREM', OPEN .. ':' .. redis.call('HGET', key(session), 'owner'), session)
end

local function count_open(owner)
  for _, session in ipairs(redis.call('ZRANGEBYSCORE', OPEN, '-inf', now)) do set_queued(session, 0) end
  redis.call('ZREMRANGEBYSCORE', OPEN, '-inf', now)
  redis.call('ZREMRANGEBYSCORE', OPEN .. ':' .. owner, '-inf', now)
  return redis.call('ZCARD', OPEN), redis.call('ZCARD', OPEN .. ':' .. owner)
end

local function own_keys(session)
  local name, lists = unpack(redis.call('HMGET', key(session), 'name', 'lists'))
  local names = {key(session)}
  if name ~= '' then table.insert(names, PREFIX .. 'name:' .. name) end
  for list in string.gmatch(lists, '%S+') do table.insert(names, key(session, list)) end
  return names
end

local function set_expiry(session, ttl)
  for _, name in ipairs(own_keys(session)) do redis.call('PEXPIREAT', name, now + ttl) end
  if not redis.call('ZSCORE', OPEN, session) then return end
  for _, open in ipairs({OPEN, OPEN .. ':' .. redis.call('HGET', key(session), 'owner')}) do
    redis.call('ZADD', open, now + ttl, session)
    keep_shared(open, ttl)
  end
end

local function append(session, list, entries)
  local fresh = redis.call('EXISTS', key(session, list)) == 0
  for _, entry in ipairs(entries) do
    redis.pcall('XADD', key(session, list), entry[1] .. '-1', 'v', ARGV[entry[2]]) -- Fails on a repeated key.
  end
  if not fresh then return end
  redis.call('PEXPIREAT', key(session, list), redis.call('PEXPIRETIME', key(session)))
  local lists = redis.call('HGET', key(session), 'lists')
  if not string.find(lists, ' ' .. list .. ' ', 1, true) then
    redis.call('HSET', key(session), 'lists', lists .. list .. ' ')
  end
end

local function living_workers()
  local loads, all = {}, redis.call('HGETALL', WORKERS)
  for i = 1, #all, 2 do
    local deadline, load = unpack(cjson.decode(all[i + 1]))
    if deadline > now then loads[all[i]] = load else redis.call('HDEL', WORKERS, all[i]) end
  end
  return loads
end

local operations = {}

function operations.create(session)
  local name = PREFIX .. 'name:' .. request.name
  local named = request.name ~= '' and redis.call('GET', name)
  if named then return named end
  local sessions, owned = count_open(request.owner)
  if owned >= request.most_owned then return redis.error_reply('FULL max_sessions_per_key') end
  if sessions >= request.most then return redis.error_reply('FULL max_sessions') end
  if not has_room(INPUT_SHARE) then return redis.error_reply('FULL store_space') end

  redis.call('HSET', key(session), 'owner', request.owner, 'name', request.name, 'lists', ' ')
  for field, at in pairs(request.put) do redis.call('HSET', key(session), field, ARGV[at]) end
  if request.name ~= '' then redis.call('SET', name, session) end
  redis.call('ZADD', OPEN, now, session)
  set_expiry(session, request.ttl)
  return session
end

function operations.read(session)
  local ttl = redis.call('PTTL', key(session))
  if ttl < 0 then return false end
  local spans = {}
  for i, span in ipairs(request.spans) do
    spans[i] = redis.call('XRANGE', key(session, span[1]), span[2], '+', 'COUNT', span[3])
  end
  return {ttl, #request.fields > 0 and redis.call('HMGET', key(session), unpack(request.fields)) or {}, spans}
end

function operations.apply(session)
  if redis.call('EXISTS', key(session)) == 0 then return 0 end
  for field, at in pairs(request.expect) do
    if redis.call('HGET', key(session), field) ~= (at and ARGV[at]) then return 0 end
  end
  if (request.queued or 0) > 0 then
    if request.budget then
      count_open('')
      if queued('total') - queued(session) + request.queued > request.budget then
        return redis.error_reply('FULL max_queued_bytes')
      end
    end
    if not has_room(request.budget and INPUT_SHARE or 1) then return redis.error_reply('FULL store_space') end
  end

  for field, at in pairs(request.put) do
    if at then redis.call('HSET', key(session), field, ARGV[at]) else redis.call('HDEL', key(session), field) end
  end
  for _, list in ipairs(request.clear) do redis.call('UNLINK', key(session, list)) end
  for list, entries in pairs(request.append) do append(session, list, entries) end
  for list, below in pairs(request.trim) do redis.call('XTRIM', key(session, list), 'MINID', below) end
  if request.queued then set_queued(session, request.queued) end
  if request.finish then finish(session) end
  if request.enqueue then
    dequeue(session)
    redis.pcall('XGROUP', 'CREATE', QUEUE, GROUP, '0', 'MKSTREAM') -- Fails if it is there.
    redis.call('HSET', key(session), 'ticket', redis.call('XADD', QUEUE, '*', 'session', session))
    keep_shared(QUEUE)
    publish('queue', session)
  end
  if request.ttl then set_expiry(session, request.ttl) end
  if request.notify then publish(request.notify, session) end
  return 1
end

function operations.delete(session)
  if redis.call('EXISTS', key(session)) == 0 then return end
  finish(session)
  redis.call('UNLINK', unpack(own_keys(session)))
  publish('inputs', session)
  publish('results', session)
end

function operations.claim()
  if redis.call('EXISTS', QUEUE) == 0 then return false end
  while true do
    local stale = redis.call('XPENDING', QUEUE, GROUP, 'IDLE', request.lease, '-', '+', 1)[1]
    local entries
    if stale then
      entries = redis.call('XCLAIM', QUEUE, GROUP, request.worker, 0, stale[1])
    else
      local fresh = redis.call('XREADGROUP', 'GROUP', GROUP, request.worker, 'COUNT', 1, 'STREAMS', QUEUE, '>')
      if not fresh then return false end
      entries = fresh[1][2]
    end
    for _, entry in ipairs(entries) do
      local session = entry[2][2]
      if redis.call('EXISTS', key(session)) == 1 then
        redis.call('HSET', key(session), 'fence', ARGV[request.fence])
        return {session, stale and 1 or 0}
      end
      drop_ticket(entry[1])
    end
  end
end

function operations.heartbeat()
  redis.call('HSET', WORKERS, request.worker, cjson.encode({now + request.lease, request.load}))
  keep_shared(WORKERS)
  redis.call('SET', PREFIX .. 'models', ARGV[request.models], 'PX', SHARED_TTL)
  local lost, peers, living = {}, {}, living_workers()
  for session, at in pairs(request.held) do
    local fence, ticket = unpack(redis.call('HMGET', key(session), 'fence', 'ticket'))
    if fence == ARGV[at] then
      redis.call('XCLAIM', QUEUE, GROUP, request.worker, 0, ticket, 'JUSTID')
    else
      table.insert(lost, session)
    end
  end
  for worker, load in pairs(living) do
    if worker ~= request.worker then table.insert(peers, load) end
  end
  if redis.call('EXISTS', QUEUE) == 1 then
    keep_shared(QUEUE)
    for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', QUEUE, GROUP)) do
      local worker, pending = consumer[2], consumer[4]
      if pending == 0 and not living[worker] then redis.call('XGROUP', 'DELCONSUMER', QUEUE, GROUP, worker) end
    end
  end
  return {lost, peers}
end

function operations.overview()
  local epoch = redis.call('GET', PREFIX .. 'epoch')
  if not epoch then
    epoch = request.epoch
    redis.call('SET', PREFIX .. 'epoch', epoch)
  end
  keep_shared(PREFIX .. 'epoch')
  local workers = 0
  for _ in pairs(living_workers()) do workers = workers + 1 end
  local length, waiting, age = redis.call('XLEN', QUEUE), 0, 0
  if length > 0 then
    local group = redis.call('XINFO', 'GROUPS', QUEUE)[1]
    local pending, last_dealt = group[6], group[8]
    local oldest = redis.call('XRANGE', QUEUE, '(' .. last_dealt, '+', 'COUNT', 1)[1]
    waiting = length - pending
    age = oldest and now - string.match(oldest[1], '%d+') or 0
  end
  local sessions, owned = count_open(request.owner)
  return {epoch, redis.call('GET', PREFIX .. 'models'), workers, sessions, owned, length, waiting, age, queued('total')}
end

return operations[request.operation](request.session)
