-- The open Ardour session, as the library asks for it.
local read_region = ...
local daw = { name = "ardour", range_name = "punch range" }

local DEFAULT_NAMES = { unnamed = true, range = true, selection = true, regions = true } -- of new markers
local TICKS = 1920

local function id_of(object)
  return object:to_stateful():id():to_s()
end

function daw.clock_s() return ARDOUR.LuaAPI.monotonic_time() / 1e6 end
function daw.rate_hz() return Session:nominal_sample_rate() end
function daw.is_recording() return Session:actively_recording() end
function daw.project() return Session:path() .. Session:snap_name(), Session:path() end
function daw.verses() return {} end
function daw.syllables() return {} end

function daw.range()
  local punch = Session:locations():auto_punch_location()
  if punch then return punch:start():samples(), punch:_end():samples() end
end

local function read_clips(track)
  local is_selected, clips = {}, {}
  for region in Editor:get_selection().regions:regionlist():iter() do is_selected[id_of(region)] = true end
  for region in track:playlist():region_list():iter() do
    local clip = read_region(region)
    clip.is_selected = is_selected[id_of(region)]
    clips[#clips + 1] = clip
  end
  table.sort(clips, function(a, b) return a.layer < b.layer or a.layer == b.layer and a.position < b.position end)
  return clips
end

function daw.tracks()
  local tracks = {}
  for route in Session:get_tracks():iter() do
    local track = route:to_track()
    local passes_solo = not Session:soloing() or track:soloed() or track:solo_isolate_control():solo_isolated()
    tracks[#tracks + 1] = {
      id = id_of(track),
      name = track:name(),
      takes_audio = not track:to_audio_track():isnil(),
      channels = track:n_inputs():n_audio() == 1 and 1 or 2,
      gain = track:gain_control():get_value() * track:trim_control():get_value(),
      is_armed = track:rec_enable_control():get_value() > 0,
      is_audible = track:active() and not track:muted() and passes_solo,
      clips = function() return read_clips(track) end,
    }
  end
  return tracks
end

-- Range markers are lyric lines.
function daw.markers()
  local markers = {}
  for marker in Session:locations():list():iter() do
    local name = marker:name()
    local is_lyric = marker:is_range_marker() and not DEFAULT_NAMES[name:match("^(%l+)%d*$")]
    markers[#markers + 1] = { name = name, start_s = marker:start():samples() / daw.rate_hz(), is_lyric = is_lyric }
  end
  return markers
end

function daw.quarter_s(quarter)
  return Temporal.timepos_t.from_ticks(math.floor(quarter * TICKS + 0.5)):samples() / daw.rate_hz()
end

function daw.bar_at(time_s)
  -- Exactly on a change of meter Ardour gives the earlier one, and a bar line may fall between two samples.
  local position = Temporal.timepos_t(math.floor((time_s + 0.002) * daw.rate_hz()))
  local meter = Temporal.TempoMap.read():meter_at(position)
  local quarters_per_bar = meter:divisions_per_bar() * 4 / meter:note_value()
  local bbt = Temporal.TempoMap.read():bbt_at(position)
  local into_bar = (bbt.beats - 1 + bbt.ticks / TICKS) * 4 / meter:note_value()
  return math.floor((position:ticks() / TICKS - into_bar) * 32 + 0.5) / 32, quarters_per_bar
end

return daw
