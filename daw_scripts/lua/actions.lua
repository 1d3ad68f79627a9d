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

function actions.another()
  local track, chosen = roles.target(daw.tracks()), choices.read()
  local clip = roles.current_take(track)
  local entry = job_entry(track, clip.position, clip.position + clip.length)
  entry.file_start_s = (clip.position - clip.offset) / daw.rate_hz() -- it may have been moved since it was made
  local options = string.format("takes=%d, quality=%s", chosen.takes, chosen.quality)
  waiting.post({ type = "vary", id = clip.take_id, amount = 1, project = project(), options = options }, entry)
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
  local track, were_held = roles.target(daw.tracks()), false
  for _, entry in ipairs(waiting.entries()) do
    if entry.is_held then
      were_held = true
      waiting.change(entry, { is_held = false, is_fetched = true, track_id = track.id })
    end
  end
  if were_held then return end
  if not project() then return daw.say("No take is waiting.") end
  waiting.post({ type = "takes", project = project(), limit = 1000 }, { fetch_to = track.id, project = project() })
end

return actions, choices
