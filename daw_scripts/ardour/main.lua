-- The action sends a request, and the hook places what comes back. They run in separate interpreters,
-- so the jobs that a session waits for are listed in a file.
local folder = ...

local function module(name, ...)
  return assert(loadfile(folder .. "/" .. name .. ".lua"))(...)
end

local json = module("json")
local mailbox = module("mailbox", json, module("mailbox_path"))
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

-- Jobs end in the order they were sent, so only the first needs watching.
local function receive()
  local entry = (mailbox.read(list_name()) or {})[1]
  if not entry then return end
  local reply = mailbox.read(entry.name .. ".reply")
  if not reply then
    if os.time() - entry.sent_s < PICK_UP_S or not mailbox.remove(entry.name .. ".request") then return end
    reply = { error = "No daemon answered. Start one with `punchin serve`, then try again." }
  elseif reply.type == "job" then
    show_progress(reply)
    if reply.state == "queued" or reply.state == "running" then return end
  end
  -- Struck off first: a take that cannot be placed must not be tried ten times a second.
  change_list(function(waiting) table.remove(waiting, 1) end)
  mailbox.remove(entry.name .. ".reply")
  if reply.error then error(reply.error, 0) end
  if reply.state == "done" then place_take(reply, entry.track_id) end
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
