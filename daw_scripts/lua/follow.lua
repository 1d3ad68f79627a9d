-- Acts on the daemon's replies. Called several times a second; returns whether anything is still awaited.
local daw, mailbox, waiting, grid, deliver, watch_daemon = ...

local LOST_S = 60
local FETCH = ' Use "Fetch takes" to put it on the armed track.'

local function is_running(reply)
  return reply.state == "queued" or reply.state == "running"
end

local function progress_text(job)
  local left = job.seconds_left and string.format(", about %.0f s left", math.max(1, job.seconds_left)) or ""
  local where = job.device and string.format("%s on %s: ", job.model, job.device) or ""
  return string.format("%s%s, %d%%%s", where, job.stage, math.floor(job.fraction * 100), left)
end

-- One message with the notes in it, since a status line shows only the last.
local function ending_text(takes, notes)
  local ranked, text = {}, takes[2] and #takes .. " takes are in place." or "The take is in place."
  for _, take in ipairs(takes) do ranked[#ranked + 1] = take.rank and take end
  table.sort(ranked, function(a, b) return a.rank < b.rank end)
  for index, take in ipairs(ranked) do ranked[index] = take.seed end
  if ranked[2] then text = text .. " Best first: seeds " .. table.concat(ranked, ", ") .. "." end
  return table.concat({ text, table.unpack(notes) }, " ")
end

local function why_held(entry)
  local has_track = false
  for _, track in ipairs(daw.tracks()) do has_track = has_track or track.id == entry.track_id end
  if not has_track then return "A take is ready, but its track is gone." end
  if entry.grid and not entry.is_fetched and grid.has_moved(entry.grid) then
    return "A take is ready, but the tempo has changed since you asked for it."
  end
end

local function place_next(entry, job)
  local index = (entry.placed or 0) + 1
  -- Held until it is in place: a take that cannot be placed must not be tried ten times a second.
  waiting.change(entry, { is_held = true, is_over = not is_running(job) })
  local reason = why_held(entry)
  if reason then error(reason .. FETCH, 0) end
  entry.shift_s = entry.is_fetched and entry.grid and grid.shift_s(entry.grid)
  deliver(job.takes[index], entry, index == 1) -- a later take does not cut in on the one being listened to
  waiting.change(entry, { is_held = false, placed = index })
end

local function follow_job(entry, job)
  if entry.must_cancel then
    waiting.change(entry, { must_cancel = false })
    waiting.post({ type = "cancel", id = job.id })
  end
  if entry.is_held then return end
  if #job.takes > (entry.placed or 0) then return place_next(entry, job) end
  if is_running(job) then return progress_text(job) end
  waiting.drop(entry)
  if job.error then error(job.error, 0) end
  daw.say(job.state == "cancelled" and "Cancelled." or ending_text(job.takes, job.notes))
end

-- One job's takes at a time, the newest job first.
local function fetch(entry, takes)
  local found = {}
  for _, take in ipairs(takes) do
    local is_wanted = not take.placed and not take.output and (take.verdict == "none" or take.verdict == "kept")
    if is_wanted and take.job_id == (found[1] or take).job_id then
      table.insert(found, 1, take)
    end
  end
  for index, take in ipairs(found) do
    deliver(take, { track_id = entry.fetch_to, project = entry.project }, index == 1)
  end
  daw.say(found[1] and ending_text(found, found[1].notes) or "No take is waiting.")
end

-- A command with neither file is being answered, unless that goes on too long.
local taken_s = {}
local function await_reply(entry)
  if not mailbox.has(entry.name .. ".request") then
    taken_s[entry.name] = taken_s[entry.name] or daw.clock_s()
    if daw.clock_s() - taken_s[entry.name] > LOST_S then
      waiting.drop(entry)
      error('The answer from the daemon is lost. Ask again, or look for the take with "Fetch takes".', 0)
    end
  end
  return entry.track_id and "waiting for the daemon"
end

-- Returns a line of progress for a job that goes on.
local function follow_entry(entry)
  local reply = mailbox.read(entry.name .. ".reply")
  if not reply then return await_reply(entry) end
  if reply.type == "job" and entry.track_id then return follow_job(entry, reply) end
  if is_running(reply) then return end
  waiting.drop(entry)
  if reply.type == "refusal" then error(reply.error, 0) end
  if entry.fetch_to then fetch(entry, reply.takes) end
  if entry.success then daw.say(entry.success) end
end

local last_failure
local function give_up(entries, failure)
  local is_news = failure ~= last_failure
  for _, entry in ipairs(entries) do
    if mailbox.remove(entry.name .. ".request") then
      waiting.drop(entry)
      is_news = true
    end
  end
  last_failure = failure
  if is_news then error(failure, 0) end
end

return function()
  local entries, is_waiting, progress = waiting.entries(), false, nil
  for _, entry in ipairs(entries) do is_waiting = is_waiting or not entry.is_held or entry.must_cancel end
  local failure = watch_daemon(is_waiting)
  if failure then give_up(entries, failure) end
  if not is_waiting or daw.is_recording() then return is_waiting end
  for _, entry in ipairs(entries) do
    local text = follow_entry(entry)
    progress = progress or text
  end
  daw.show_progress(progress)
  return true
end
