-- Takes are layers of their track: the top one is heard, and what was there before stays beneath.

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

-- A take's seams are already made, and Ardour's default fades would cut a notch into them.
-- Only beside a region that fades itself is a matching fade the lesser evil.
local function set_fades(take, part, playlist)
  local fade_in, fade_out = false, false
  for region in playlist:region_list():iter() do
    local audio, start = region:to_audioregion(), region:position():samples()
    fade_in = fade_in or (start + region:length():samples() == part.position and audio:fade_out_active())
    fade_out = fade_out or (start == part.position + part.length and audio:fade_in_active())
  end
  take:set_fade_in_active(fade_in)
  take:set_fade_out_active(fade_out)
end

-- The unmuted regions on just the same stretch, from the lowest.
local function alternatives(playlist, part)
  local regions = {}
  for region in playlist:region_list():iter() do
    local is_same = region:position():samples() == part.position and region:length():samples() == part.length
    if is_same and not region:muted() then regions[#regions + 1] = region end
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
  local on_top = not is_heard and table.remove(alternatives(track:playlist(), parts[1]))
  local last_end = math.max(session_end(), parts[1].position + parts[1].length)
  for index = #parts, 1, -1 do -- the take last, so that it lies on its stems
    local part = parts[index]
    local region = import(track, part)
    region:set_name(part.name)
    region:set_length(Temporal.timecnt_t(part.length))
    region:set_start(Temporal.timepos_t(part.offset))
    set_fades(region:to_audioregion(), part, track:playlist())
  end
  if on_top then on_top:raise_to_top() end
  local new_end, range = session_end() -- which followed the file's end, before its handles were trimmed off
  if new_end > last_end then range:set_end(Temporal.timepos_t(last_end), false) end
end

-- Raises the lowest alternative, and returns its name. No undo step: undoing a raise does not restack a track.
local function next_take(clip)
  local lowest = alternatives(clip.region:playlist(), clip)[1]
  lowest:raise_to_top()
  return lowest:name()
end

return place, next_take
