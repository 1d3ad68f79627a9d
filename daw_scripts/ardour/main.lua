-- The action sends a request, and the hook places what comes back. They run in separate interpreters,
-- so the jobs that a session waits for are listed in a file.
local folder = ...

local function module(name, ...)
  return assert(loadfile(folder .. "/" .. name .. ".lua"))(...)
end

local json = module("json")
local mailbox = module("mailbox", json, module("mailbox", json, folder).read("punchin.json").mailbox)
local session, place_take = module("read_session"), module("place_take")

local PICK_UP_S = 5

-- Each session has its own list, so that a take never lands in another.
local function list_name()
  local hash = 0
  for _, byte in ipairs({ (Session:path() .. Session:snap_name()):byte(1, -1) }) do hash = hash * 131 + byte end
  return string.format("ardour-%x.waiting", hash)
end

local function change_list(change)
  local waiting = mailbox.read(list_name()) or {}
  change(waiting)
  if waiting[1] then mailbox.write(list_name(), waiting) else mailbox.remove(list_name()) end
end

local function send()
  local request, track = session.read()
  local name = string.format("ardour-%d-%d", os.time(), ARDOUR.LuaAPI.monotonic_time())
  mailbox.write(name .. ".request", { type = "submit", request = request })
  change_list(function(waiting)
    waiting[#waiting + 1] = { name = name, track_id = track:to_stateful():id():to_s(), sent_s = os.time() }
  end)
end

local said = {}
local function say_once(job, text)
  if not said[job.id .. text] then print("Punchin: " .. text) end
  said[job.id .. text] = true
end

local function show_progress(job)
  if job.device and job.seconds_left and not said[job.id] then
    said[job.id] = true
    say_once(job, string.format("%s on %s, about %.0f s", job.model, job.device, math.max(1, job.seconds_left)))
  end
  for _, note in ipairs(job.notes) do say_once(job, note) end
  say_once(job, string.format("%s, %d%%", job.stage, math.floor(job.fraction * 4) * 25))
end

-- Returns the reply once there is no more to wait for.
local function final_reply(entry)
  local reply = mailbox.read(entry.name .. ".reply")
  if not reply then
    local is_withdrawn = os.time() - entry.sent_s >= PICK_UP_S and mailbox.remove(entry.name .. ".request")
    return is_withdrawn and { error = "No daemon answered. Start one with `punchin serve`, then try again." }
  end
  if reply.type == "job" then show_progress(reply) end
  return reply.state ~= "queued" and reply.state ~= "running" and reply
end

local function receive()
  for index, entry in ipairs(mailbox.read(list_name()) or {}) do
    local reply = final_reply(entry)
    if reply then
      -- Struck off first: a take that cannot be placed must not be tried ten times a second.
      change_list(function(waiting) table.remove(waiting, index) end)
      mailbox.remove(entry.name .. ".reply")
      if reply.error then error(reply.error, 0) end
      if reply.state == "done" then place_take(reply, entry.track_id) end
      return
    end
  end
end

-- Ardour unbinds a script that raises. The timer also keeps firing during an import or a dialog.
local function guarded(action)
  local is_busy, last_message = false, nil
  return function()
    if is_busy or not Session or Session:actively_recording() then return end
    is_busy = true
    local ok, message = pcall(action)
    if not ok and message ~= last_message then -- a lasting fault gets one dialog, not one per tick
      print("Punchin: " .. tostring(message))
      LuaDialog.Message("Punchin", tostring(message), LuaDialog.MessageType.Error, LuaDialog.ButtonType.Close):run()
    end
    is_busy, last_message = false, message
  end
end

return { send = guarded(send), receive = guarded(receive) }
