-- What each track and clip is to Punchin, going by what the user has armed, named and selected.
local daw, takes = ...
local roles = {}

local DEFAULT_TRACK = "Punchin"

local function is_named(track, name)
  return track.name:lower():match("^%s*(.-)%s*$") == name:lower()
end

function roles.range()
  local start, stop = daw.range()
  if not start then error("Set the " .. daw.range_name .. " to the bars that you want a take for.", 0) end
  return { start = start, ["end"] = stop }
end

-- As in any punch-in, the take goes to the track that is armed.
function roles.target(tracks)
  local armed, named = {}, nil
  for _, track in ipairs(tracks) do
    if track.takes_audio and track.is_armed then armed[#armed + 1] = track end
    if track.takes_audio and is_named(track, DEFAULT_TRACK) then named = track end
  end
  if #armed > 1 then error("Several tracks are armed. Arm only the one that the take should go to.", 0) end
  return armed[1] or named or error('Arm the audio track for the take, or name it "' .. DEFAULT_TRACK .. '".', 0)
end

function roles.is_marked(track)
  return (track.name .. table.concat(track.group_names or {})):lower():find("[context]", 1, true) ~= nil
end

-- For a track named "Guide", "Guide start" or "Guide start 0.4": how its audio is used.
function roles.guide(track)
  if is_named(track, "Guide") then return { use = "lead_in" } end
  local rest = track.name:lower():match("^%s*guide%W+start%f[%A][%s:=]*(.-)[%s)]*$")
  if not rest then return nil end
  if rest == "" then return { use = "start" } end
  local digits, percent = rest:gsub(",", "."):match("^([%d.]+)%s*(%%?)$")
  local amount = digits and tonumber(digits)
  amount = amount and amount / (percent == "" and 1 or 100)
  if not amount or amount > 1 then
    error('Cannot read the amount in "' .. track.name .. '". Name the track like "Guide start 0.4".', 0)
  end
  return { use = "start", amount = amount }
end

-- The take that is selected on the target track, or else the one heard in the middle of the range.
function roles.current_take(track)
  local start, stop = daw.range()
  local middle, selected, heard = start and (start + stop) // 2, nil, nil
  for _, clip in ipairs(track.clips()) do
    clip.take_id = takes.id_of(clip.path)
    if clip.take_id and not clip.is_muted then
      if middle and clip.position <= middle and middle < clip.position + clip.length then heard = clip end
      if clip.is_selected then selected = clip end
    end
  end
  -- A take that is still selected may since have been covered by one of its alternatives.
  if selected and heard and selected.position == heard.position then return heard end
  return selected or heard
    or error('There is no take in the ' .. daw.range_name .. ' on "' .. track.name .. '". Select one there.', 0)
end

return roles
