-- Reads the open Ardour session into a request.
local session = {}

local DEFAULT_TRACK = "Punchin"
local DEFAULT_NAMES = { unnamed = true, range = true, selection = true, regions = true } -- of new markers
local REACH_S = 300 -- no window holds anything further from the range

local function refuse(message)
  error(message, 0)
end

local function describe_region(region)
  local audio = region:to_audioregion()
  if audio:isnil() or audio:n_channels() > 2 then
    refuse("The region " .. region:name() .. " is not mono or stereo audio, so Punchin cannot listen to it.")
  end
  local sources = {}
  for channel = 0, audio:n_channels() - 1 do
    local file = region:source(channel):to_filesource()
    if file:isnil() then
      refuse("The region " .. region:name() .. " is a combined region. Uncombine or bounce it first.")
    end
    sources[#sources + 1] = { path = file:path(), channel = file:channel() }
  end
  return {
    sources = sources,
    position = region:position():samples(),
    length = region:length():samples(),
    offset = region:start():samples(),
    gain = audio:scale_amplitude(),
    opaque = region:opaque(),
  }
end

local function read_context(track, from, to)
  local regions = {}
  for region in track:playlist():region_list():iter() do
    local position = region:position():samples()
    if not region:muted() and position < to and position + region:length():samples() > from then
      regions[#regions + 1] = region
    end
  end
  table.sort(regions, function(a, b) return a:layer() < b:layer() end)
  for index, region in ipairs(regions) do regions[index] = describe_region(region) end
  return regions
end

-- Range markers are lyric lines. The last marker named "style: ..." up to the range gives a text style.
local function read_markers(span, rate_hz)
  local lyrics, style, style_at = {}, nil, -1
  for marker in Session:locations():list():iter() do
    local name, at = marker:name(), marker:start():samples()
    local words = name:match("^%s*[Ss][Tt][Yy][Ll][Ee]%s*:%s*(.-)%s*$")
    if words then
      if words ~= "" and at < span["end"] and at > style_at then style, style_at = words, at end
    elseif marker:is_range_marker() and not DEFAULT_NAMES[name:match("^(%l+)%d*$")] then
      lyrics[#lyrics + 1] = { start_s = at / rate_hz, text = name }
    end
  end
  return lyrics[1] and lyrics or nil, style
end

local function read_beats_s(from, to, rate_hz)
  local ticks = 1920
  local first = Temporal.timepos_t(math.max(0, from)):ticks() // ticks
  local beats_s, at = {}, 0
  while at < to do
    at = Temporal.timepos_t.from_ticks((first - first % 4 + #beats_s) * ticks):samples()
    beats_s[#beats_s + 1] = at / rate_hz
  end
  return beats_s
end

-- As in any punch-in, the take goes to the track that is armed.
local function find_target()
  local armed, named = {}, nil
  for route in Session:get_tracks():iter() do
    local track = route:to_track()
    if not track:to_audio_track():isnil() then
      if track:rec_enable_control():get_value() > 0 then armed[#armed + 1] = track end
      if track:name() == DEFAULT_TRACK then named = track end
    end
  end
  if #armed > 1 then refuse("Several tracks are armed. Arm only the one that the take should go to.") end
  return armed[1] or named or refuse('Arm the audio track for the take, or name it "' .. DEFAULT_TRACK .. '".')
end

-- Returns the request and the track that it is for.
function session.read()
  local punch = Session:locations():auto_punch_location()
  if not punch then refuse("Set the punch range to the bars that you want a take for.") end
  local span = { start = punch:start():samples(), ["end"] = punch:_end():samples() }
  local track, rate_hz = find_target(), Session:nominal_sample_rate()
  local from, to = span.start - REACH_S * rate_hz, span["end"] + REACH_S * rate_hz
  local lyrics, style_text = read_markers(span, rate_hz)
  local styles = { style_text and { type = "text", text = style_text } }
  for region in Editor:get_selection().regions:regionlist():iter() do
    styles[#styles + 1] = { type = "audio", region = describe_region(region) }
  end
  local request = {
    spans = { span },
    rate_hz = rate_hz,
    channels = track:n_inputs():n_audio() == 1 and 1 or 2,
    context = read_context(track, from, to),
    lyrics = lyrics,
    styles = styles,
    beats_s = read_beats_s(from, to, rate_hz),
  }
  return request, track
end

return session
