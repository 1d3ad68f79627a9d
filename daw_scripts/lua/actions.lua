-- What the user can ask for, and the choices that go with it.
local daw, mailbox, waiting, roles, grid, read_request = ...
local actions, choices = {}, { QUALITIES = { "standard", "fast", "draft" }, MAX_TAKES = 16 }

function choices.read()
  return mailbox.read(waiting.file_name("choices")) or { quality = "standard", takes = 1, style = "", options = "" }
end

function choices.write(chosen)
  mailbox.write(waiting.file_name("choices"), chosen)
end

local function project()
  return (select(2, daw.project()))
end

local function job_entry(track, start, stop)
  local rate_hz = daw.rate_hz()
  return { track_id = track.id, project = project(), grid = grid.record(start / rate_hz, stop / rate_hz) }
end

for action, kind in pairs({ send = "any", render = "render", continue = "continue", inpaint = "inpaint" }) do
  actions[action] = function()
    local chosen = choices.read()
    local request, track = read_request(kind, chosen)
    local entry = job_entry(track, request.spans[1].start, request.spans[1]["end"])
    waiting.post({ type = "submit", request = request, options = chosen.options }, entry)
  end
end

-- Asks for an alternative to the current take.
local function remake(command)
  local track = roles.target(daw.tracks())
  local clip = roles.current_take(track)
  local entry = job_entry(track, clip.position, clip.position + clip.length)
  entry.file_start_s = (clip.position - clip.offset) / daw.rate_hz() -- it may have been moved since it was made
  command.id, command.project = clip.take_id, project()
  waiting.post(command, entry)
end

function actions.another()
  local chosen = choices.read()
  remake({ type = "vary", amount = 1, options = string.format("takes=%d, quality=%s", chosen.takes, chosen.quality) })
end

function actions.finish()
  remake({ type = "finish" })
end

function actions.next()
  daw.say(daw.next_take(roles.current_take(roles.target(daw.tracks()))))
end

function actions.keep()
  local clip = roles.current_take(roles.target(daw.tracks()))
  waiting.post({ type = "keep", id = clip.take_id, project = project() }, { success = "Kept " .. clip.name .. "." })
end

function actions.cancel()
  local text = "There is nothing to cancel."
  for _, entry in ipairs(waiting.entries()) do
    if entry.track_id and mailbox.remove(entry.name .. ".request") then
      waiting.drop(entry)
      text = "Cancelled."
    elseif entry.track_id and not entry.is_over then
      waiting.change(entry, { must_cancel = true })
      text = "Cancelling."
    end
  end
  daw.say(text)
end

-- Takes that were held back go to the target track, on the bar that they were made for.
-- If none was, the daemon is asked for the project's takes that were never placed.
function actions.fetch()
  local track, is_busy = roles.target(daw.tracks()), false
  for _, entry in ipairs(waiting.entries()) do
    if entry.is_held then waiting.change(entry, { is_held = false, is_fetched = true, track_id = track.id }) end
    is_busy = is_busy or entry.track_id or entry.fetch_to
  end
  if is_busy then return daw.say("Takes are on their way.") end -- the daemon would list those too, to be placed twice
  if not project() then return daw.say("No take is waiting.") end
  waiting.post({ type = "takes", project = project(), limit = 1000 }, { fetch_to = track.id, project = project() })
end

return actions, choices
