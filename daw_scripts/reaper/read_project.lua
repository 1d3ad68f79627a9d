-- The active REAPER project, as the library asks for it.
local items, read = ...
local daw = { name = "reaper", range_name = "time selection", rate_hz = items.rate_hz }

local SECTION = "Punchin"
local RECORDING = 4

function daw.clock_s() return reaper.time_precise() end
function daw.is_recording() return reaper.GetPlayState() & RECORDING ~= 0 end
function daw.quarter_s(quarter) return reaper.TimeMap2_QNToTime(0, quarter) end

function daw.bar_at(time_s)
  -- A little later, since a bar line may fall between two samples.
  local _, first, last = reaper.TimeMap_QNToMeasures(0, reaper.TimeMap2_timeToQN(0, time_s + 0.002))
  return first, last - first
end

-- A project goes by its file. One that has none yet is given a key, which it keeps when first saved.
function daw.project()
  local _, path = reaper.EnumProjects(-1)
  local _, key = reaper.GetProjExtState(0, SECTION, "key")
  local _, saved_as = reaper.GetProjExtState(0, SECTION, "saved_as")
  if path == "" and (key == "" or saved_as ~= "") then
    key, saved_as = reaper.genGuid(""), ""
    reaper.SetProjExtState(0, SECTION, "key", key)
    reaper.SetProjExtState(0, SECTION, "saved_as", saved_as)
  elseif path ~= "" and key ~= "" and saved_as == "" then
    saved_as = path
    reaper.SetProjExtState(0, SECTION, "saved_as", saved_as)
  end
  return saved_as == path and key or path, path ~= "" and path or nil
end

function daw.range()
  local start_s, end_s = reaper.GetSet_LoopTimeRange2(0, false, false, 0, 0, false)
  local rate_hz = items.rate_hz()
  if end_s > start_s then return math.floor(start_s * rate_hz + 0.5), math.floor(end_s * rate_hz + 0.5) end
end

local function name_of(track)
  return (select(2, reaper.GetSetMediaTrackInfo_String(track, "P_NAME", "", false)))
end

local function is_lyrics(track)
  return name_of(track):lower():find("^%s*lyrics?%s*$") ~= nil
end

local function read_clips(track)
  local rate_hz, clips, outer = items.rate_hz(), {}, nil
  local always_mixes = reaper.GetMediaTrackInfo_Value(track, "I_FREEMODE") > 0
  for _, clip in ipairs(items.on(track)) do
    if clip.take then
      clips[#clips + 1] = clip
      clip.name, clip.is_selected = reaper.GetTakeName(clip.take), reaper.IsMediaItemSelected(clip.item)
      if reaper.TakeIsMIDI(clip.take) then
        function clip.notes() return read.notes(clip) end
      else
        clip.path = read.source(clip.take).path
        clip.offset = math.floor(reaper.GetMediaItemTakeInfo_Value(clip.take, "D_STARTOFFS") * rate_hz + 0.5)
        function clip.regions() return read.regions(clip, rate_hz) end
      end
      if not clip.is_muted and not always_mixes then
        if outer and outer.end_s >= clip.end_s then
          outer.encloses = true
        else
          clip.encloses, outer = outer and outer.position == clip.position, clip
        end
      end
    end
  end
  return clips
end

-- A track is heard through the folders that hold it.
local function read_track(track)
  local found = { gain = 1, is_audible = true, group_names = {} }
  local passes_solo, level = not reaper.AnyTrackSolo(0), track
  while level do
    local function value(key) return reaper.GetMediaTrackInfo_Value(level, key) end
    found.gain = found.gain * value("D_VOL") * (value("B_PHASE") == 1 and -1 or 1)
    found.is_audible = found.is_audible and value("B_MUTE") == 0
    passes_solo = passes_solo or value("I_SOLO") > 0 or value("B_SOLO_DEFEAT") == 1
    found.group_names[#found.group_names + 1] = level ~= track and name_of(level) or nil
    level = reaper.GetParentTrack(level)
  end
  found.is_audible = found.is_audible and passes_solo
  found.id, found.name, found.takes_audio, found.channels = reaper.GetTrackGUID(track), name_of(track), true, 2
  found.is_armed = reaper.GetMediaTrackInfo_Value(track, "I_RECARM") == 1
  function found.clips() return read_clips(track) end
  return found
end

function daw.tracks()
  local tracks = {}
  for _, track in ipairs(items.tracks()) do tracks[#tracks + 1] = not is_lyrics(track) and read_track(track) or nil end
  return tracks
end

function daw.markers()
  local markers = {}
  for index = 1, reaper.CountProjectMarkers(0) do
    local _, _, start_s, _, name = reaper.EnumProjectMarkers3(0, index - 1)
    markers[index] = { name = name, start_s = start_s }
  end
  return markers
end

local function from_lyric_items(collect)
  local found = {}
  for _, track in ipairs(items.tracks()) do
    for _, clip in ipairs(is_lyrics(track) and items.on(track) or {}) do
      if not clip.is_muted then collect(clip, found) end
    end
  end
  return found
end

function daw.verses()
  return from_lyric_items(function(clip, verses)
    local _, text = reaper.GetSetMediaItemInfo_String(clip.item, "P_NOTES", "", false)
    verses[#verses + 1] = text:find("%S") and { start_s = clip.start_s, end_s = clip.end_s, text = text } or nil
  end)
end

function daw.syllables()
  return from_lyric_items(function(clip, syllables)
    if clip.take and reaper.TakeIsMIDI(clip.take) then read.syllables(clip, syllables) end
  end)
end

return daw
