-- Lays a finished take on top of a track, in one undo step.

local function import(path)
  local known = {}
  for _, region in ARDOUR.RegionFactory.regions():iter() do known[region:to_stateful():id():to_s()] = true end
  local files = C.StringVector()
  files:push_back(path)
  -- Straight to a track, an import would follow ripple editing and move the regions after it.
  Editor:do_import(files, Editing.ImportDistinctFiles, Editing.ImportAsRegion, ARDOUR.SrcQuality.SrcBest,
    ARDOUR.MidiTrackNameSource.SMFTrackName, ARDOUR.MidiTempoMapDisposition.SMFTempoIgnore,
    Temporal.timepos_t(0), ARDOUR.PluginInfo(), ARDOUR.Track(), false)
  for _, region in ARDOUR.RegionFactory.regions():iter() do
    if region:whole_file() and not known[region:to_stateful():id():to_s()] then
      return ARDOUR.RegionFactory.clone_region(region, true, false)
    end
  end
  error("Ardour could not import the take. It is in " .. path, 0)
end

-- A take's seams are already made, and Ardour's default fades would cut a notch into them.
-- Only beside a region that fades itself is a matching fade the lesser evil.
local function set_fades(take, piece, playlist)
  local fade_in, fade_out = false, false
  for region in playlist:region_list():iter() do
    local audio, start = region:to_audioregion(), region:position():samples()
    fade_in = fade_in or (start + region:length():samples() == piece.position and audio:fade_out_active())
    fade_out = fade_out or (start == piece.position + piece.length and audio:fade_in_active())
  end
  take:set_fade_in_active(fade_in)
  take:set_fade_out_active(fade_out)
end

return function(job, track_id)
  local piece = job.pieces[1]
  local route = Session:route_by_id(PBD.ID(track_id))
  if route:isnil() then error("The take's track is gone. The take is in " .. piece.path, 0) end
  local playlist, region = route:to_track():playlist(), import(piece.path)
  region:set_name(string.format("Punchin %s seed %d", job.id, job.seed))
  set_fades(region:to_audioregion(), piece, playlist)
  Session:begin_reversible_command("Punchin take")
  playlist:to_stateful():clear_changes()
  playlist:add_region(region, Temporal.timepos_t(piece.position), 1, false)
  Session:add_stateful_diff_command(playlist:to_statefuldestructible())
  Session:commit_reversible_command(nil)
end
