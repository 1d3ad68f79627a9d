-- Takes are layers of their track: the top one is heard, and what was there before stays beneath.
local takes, read_region = ...

local function id_of(region)
  return region:to_stateful():id():to_s()
end

-- An import makes an undo step of its own and cannot be part of another, so it has to be what adds the region.
local function import(track, part)
  local known, files, edit_mode = {}, C.StringVector(), ARDOUR.config():get_edit_mode()
  for region in track:playlist():region_list():iter() do known[id_of(region)] = true end
  files:push_back(part.path)
  ARDOUR.config():set_edit_mode(ARDOUR.EditMode.Slide) -- ripple editing would move the regions after it
  Editor:do_import(files, Editing.ImportSerializeFiles, Editing.ImportToTrack, ARDOUR.SrcQuality.SrcBest,
    ARDOUR.MidiTrackNameSource.SMFTrackName, ARDOUR.MidiTempoMapDisposition.SMFTempoIgnore,
    Temporal.timepos_t(part.position), ARDOUR.PluginInfo(), track, false)
  ARDOUR.config():set_edit_mode(edit_mode)
  for region in track:playlist():region_list():iter() do
    if not known[id_of(region)] then return region end
  end
  error("Ardour could not import the take. It is in " .. part.path, 0)
end

local function unmuted(playlist)
  local clips = {}
  for region in playlist:region_list():iter() do
    if not region:muted() then clips[#clips + 1] = read_region(region) end
  end
  return clips
end

-- A cut edge would click with no fade, and a seam would dip with one. So an earlier take gives up its fade to a seam.
-- The user's regions keep theirs, and beside one a matching fade is the lesser evil.
local function set_fade(audio, part, side, clips)
  local abutting, is_seam = takes.neighbours(part, side, clips)
  local theirs, must_fade = takes.OPPOSITE[side], not is_seam
  for _, clip in ipairs(is_seam and abutting or {}) do
    local other = clip.region:to_audioregion()
    if takes.id_of(clip.path) and not clip.long_fade(theirs) then
      other["set_fade_" .. theirs .. "_active"](other, false)
    end
    must_fade = must_fade or other["fade_" .. theirs .. "_active"](other)
  end
  if not is_seam then
    audio["set_fade_" .. side .. "_length"](audio, math.floor(takes.FADE_S * Session:nominal_sample_rate()))
  end
  audio["set_fade_" .. side .. "_active"](audio, must_fade)
end

-- The regions on just the same stretch, from the lowest.
local function alternatives(clips, part)
  local regions = {}
  for _, clip in ipairs(clips) do
    if clip.position == part.position and clip.length == part.length then regions[#regions + 1] = clip.region end
  end
  table.sort(regions, function(a, b) return a:layer() < b:layer() end)
  return regions
end

local function session_end()
  local range = Session:locations():session_range_location()
  return range and range:_end():samples() or 0, range
end

-- `parts` are a take and its stems.
local function place(track_id, parts, is_heard)
  local track = Session:route_by_id(PBD.ID(track_id)):to_track()
  local clips = unmuted(track:playlist())
  local on_top = not is_heard and table.remove(alternatives(clips, parts[1]))
  local last_end = math.max(session_end(), parts[1].position + parts[1].length)
  for index = #parts, 1, -1 do -- the take last, so that it lies on its stems
    local part = parts[index]
    local region = import(track, part)
    region:set_name(part.name)
    region:set_length(Temporal.timecnt_t(part.length))
    region:set_start(Temporal.timepos_t(part.offset))
    for _, side in ipairs(takes.SIDES) do set_fade(region:to_audioregion(), part, side, clips) end
  end
  if on_top then on_top:raise_to_top() end
  local new_end, range = session_end() -- which followed the file's end, before its handles were trimmed off
  if new_end > last_end then range:set_end(Temporal.timepos_t(last_end), false) end
end

-- Raises the lowest alternative, and returns its name. No undo step: undoing a raise does not restack a track.
local function next_take(clip)
  local lowest = alternatives(unmuted(clip.region:playlist()), clip)[1]
  lowest:raise_to_top()
  return lowest:name()
end

return place, next_take
