-- Reads the open project into a request.
local daw, roles, grid = ...

local REACH_S = 300 -- of the context, for the takes that lyrics and style are inherited from
local WINDOW_S = 100 -- the model hears nothing further from the range
local NEAR_S = 20

local function overlaps(part, from, to)
  return part.position < to and part.position + part.length > from
end

local function any_overlaps(parts, from, to)
  for _, part in ipairs(parts) do
    if overlaps(part, from, to) then return true end
  end
  return false
end

local function append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

local function heard_clips(track, from, to)
  local clips = {}
  for _, clip in ipairs(track.clips()) do
    if not clip.is_muted and overlaps(clip, from, to) then clips[#clips + 1] = clip end
  end
  return clips
end

local function regions_of(clip)
  if clip.notes then error('"' .. clip.name .. '" is MIDI, so it cannot be context. Bounce it to audio first.', 0) end
  return clip.regions()
end

-- A clip that cannot be described is refused if `matters` says so, and otherwise left out.
local function mix(tracks, from, to, gain_of, matters)
  local regions = {}
  for number, track in ipairs(tracks) do
    for _, clip in ipairs(heard_clips(track, from, to)) do
      local ok, found = pcall(regions_of, clip)
      local is_wanted = matters(clip, ok)
      if is_wanted and not ok then error(found, 0) end
      for _, region in ipairs(is_wanted and found or {}) do
        region.track, region.gain = number, region.gain * gain_of(track)
        regions[#regions + 1] = region
      end
    end
  end
  return regions
end

local function read_context(tracks, target, span, rate_hz)
  local start, stop, window = span.start, span["end"], WINDOW_S * rate_hz
  -- The take will pass through the target's fader, so levels count from there.
  local function gain_of(track) return track == target and 1 or track.gain / (target.gain ~= 0 and target.gain or 1) end
  return mix(tracks, start - REACH_S * rate_hz, stop + REACH_S * rate_hz, gain_of, function(clip, ok)
    return ok or overlaps(clip, start - window, start) or overlaps(clip, stop, stop + window)
  end)
end

local function ending_by(regions, stop)
  local kept = {}
  for _, region in ipairs(regions) do
    if region.position + region.length - (region.fade_out or 0) > stop then
      region.length, region.fade_out = stop - region.position, nil
    end
    if region.position < stop then kept[#kept + 1] = region end
  end
  return kept
end

-- The three actions differ only in how much of the context they send. "any" sends what there is.
local function context_for(kind, tracks, target, span, rate_hz)
  if kind == "render" then return {} end
  local context, near = read_context(tracks, target, span, rate_hz), NEAR_S * rate_hz
  if kind == "continue" and not any_overlaps(context, span.start - near, span.start) then
    error('There is nothing to continue on "' .. target.name .. '" just before the range. Use Render.', 0)
  elseif kind == "inpaint" and not any_overlaps(context, span.start - near, span["end"] + near) then
    error('There is no audio on "' .. target.name .. '" around the range. Use Render.', 0)
  end
  return kind == "continue" and ending_by(context, span["end"]) or context
end

local function read_guide(tracks, span, rate_hz)
  local guide, notes = roles.guide(tracks[1]), {}
  local from, to = span.start - (guide.use == "start" and 0 or WINDOW_S * rate_hz), span["end"]
  guide.regions = mix(tracks, from, to, function() return 1 end, function(clip)
    if clip.notes then append(notes, clip.notes()) end
    return not clip.notes
  end)
  guide.midi = notes[1] and { notes = notes }
  return (guide.midi or guide.regions[1]) and guide or nil
end

-- With nothing of its own to follow, a take follows the rest of the song.
local function read_lead_in(tracks, span, rate_hz)
  local regions = mix(tracks, span.start - NEAR_S * rate_hz, span.start, function(track) return track.gain end,
    function(clip, ok) return ok and not clip.is_selected end)
  return regions[1] and { use = "lead_in", regions = regions }
end

local function read_references(tracks)
  local styles = {}
  for _, track in ipairs(tracks) do
    for _, clip in ipairs(track.clips()) do
      if clip.is_selected and clip.notes then
        local notes = clip.notes()
        if not notes[1] then error('The selected "' .. clip.name .. '" has no notes to take a style from.', 0) end
        styles[#styles + 1] = { type = "midi", midi = { notes = notes } }
      elseif clip.is_selected then
        local regions = clip.regions()
        styles[#styles + 1] = regions[1] and { type = "audio", region = table.remove(regions, 1), more = regions }
      end
    end
  end
  return styles
end

-- The last marker named "style: ..." up to the range's end gives a text style.
local function read_markers(end_s)
  local lyrics, style, style_s = {}, nil, -1
  for _, marker in ipairs(daw.markers()) do
    local words = marker.name:match("^%s*[Ss][Tt][Yy][Ll][Ee]%s*:%s*(.-)%s*$")
    if words then
      if words ~= "" and marker.start_s < end_s and marker.start_s > style_s then
        style, style_s = words, marker.start_s
      end
    elseif marker.is_lyric then
      lyrics[#lyrics + 1] = { start_s = marker.start_s, text = marker.name }
    end
  end
  return lyrics[1] and lyrics or nil, style
end

-- Returns the request and the track that it is for.
return function(kind, choices)
  local span, rate_hz, tracks = roles.range(), daw.rate_hz(), daw.tracks()
  local target = roles.target(tracks)
  local marked, guides, others, plain = { target }, {}, {}, {}
  for _, track in ipairs(tracks) do
    local is_guide = track ~= target and roles.guide(track)
    table.insert(is_guide and guides or plain, track)
    if track ~= target and not is_guide and track.is_audible then
      table.insert(roles.is_marked(track) and marked or others, track)
    end
  end
  local start_s, end_s = span.start / rate_hz, span["end"] / rate_hz
  local lyrics, style = read_markers(end_s)
  style = choices.style:find("%S") and choices.style or style
  local request = {
    spans = { span },
    rate_hz = rate_hz,
    channels = target.channels,
    project = select(2, daw.project()),
    handles = true,
    context = context_for(kind, marked, target, span, rate_hz),
    lyrics = lyrics,
    verses = daw.verses(),
    syllables = daw.syllables(),
    styles = append({ style and { type = "text", text = style } }, read_references(plain)),
    settings = { quality = choices.quality, takes = choices.takes },
  }
  request.beats_s, request.quarters_per_bar = grid.around(start_s, start_s - REACH_S, end_s + REACH_S)
  if guides[1] then
    request.guide = read_guide(guides, span, rate_hz)
  else
    local has_lead = false
    for _, track in ipairs(marked) do
      has_lead = has_lead or heard_clips(track, span.start - NEAR_S * rate_hz, span.start)[1] ~= nil
    end
    request.guide = not has_lead and read_lead_in(others, span, rate_hz) or nil
  end
  return request, target
end
