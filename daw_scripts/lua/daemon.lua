-- While something waits on the daemon, checks that one is alive, and starts one if not.
local daw, mailbox, way = ...

local PROBE = daw.name .. "-probe"
local EVERY_S, PICK_UP_S, START_S = 0.5, 1, 30

local idle_since_s, posted_s, started_s

local function start()
  local program = io.open(way.command[1], "rb")
  if not program then return false end
  program:close()
  daw.say("Starting the daemon.")
  daw.run(way)
  return true
end

local function rest()
  if posted_s then mailbox.remove(PROBE .. ".request") end
  idle_since_s, posted_s, started_s = nil, nil, nil
end

-- Returns why there is no daemon, each time that starting one has failed.
return function(is_needed)
  local now_s = daw.clock_s()
  if posted_s and mailbox.remove(PROBE .. ".reply") or not is_needed then
    rest()
  elseif not posted_s then
    idle_since_s = idle_since_s or now_s
    if now_s - idle_since_s >= EVERY_S then
      mailbox.remove(PROBE .. ".reply")
      mailbox.write(PROBE .. ".request", { type = "status" })
      posted_s = now_s
    end
  elseif not started_s and now_s - posted_s >= PICK_UP_S then
    started_s = now_s
    if start() then return end
    rest()
    return "Punchin has moved or is gone. Run `punchin install " .. daw.name .. "` again."
  elseif started_s and now_s - started_s >= START_S then
    rest()
    return "The daemon did not start. Run `punchin doctor` to see why."
  end
end
