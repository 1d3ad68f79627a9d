-- The project's beats, and whether they have moved.
local daw = ...
local grid = {}

local SAME_S = 1e-4

local function beats_s(first, to_s)
  local times_s = {}
  repeat
    times_s[#times_s + 1] = daw.quarter_s(first + #times_s)
  until #times_s > 1 and times_s[#times_s] >= to_s
  return times_s
end

-- Counted back from the bar at `start_s` in its own meter, so that an earlier meter cannot shift its bar line.
function grid.around(start_s, from_s, to_s)
  local first, quarters_per_bar = daw.bar_at(start_s)
  local stride = quarters_per_bar
  while stride % 1 > 0 and stride < 256 do stride = stride + quarters_per_bar end
  while first >= stride and daw.quarter_s(first) > from_s do first = first - stride end
  return beats_s(first, to_s), quarters_per_bar
end

-- To compare with when a take for this stretch arrives.
function grid.record(start_s, end_s)
  local first = daw.bar_at(start_s)
  return { first = first, beats_s = beats_s(first, end_s - SAME_S) }
end

function grid.has_moved(record)
  for index, time_s in ipairs(record.beats_s) do
    if math.abs(daw.quarter_s(record.first + index - 1) - time_s) > SAME_S then return true end
  end
  return false
end

-- How much later the record's first bar now starts.
function grid.shift_s(record)
  return daw.quarter_s(record.first) - record.beats_s[1]
end

return grid
