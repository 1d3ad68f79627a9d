-- Puts the library together around one DAW. A DAW's own modules give it, as `daw`:
--
--   name, range_name, clock_s(), rate_hz(), is_recording()
--   project()               a key that is the open project's alone, and its path if it has one
--   range()                 the first sample and the one past the last, or nothing
--   tracks()                { id, name, takes_audio, channels, gain, is_armed, is_audible, group_names, clips() }
--     clips()               from the lowest: { name, position, length, offset, path, is_muted, is_selected,
--                           regions() or notes() }, where regions() raises if it cannot say what is heard
--   markers()               { name, start_s, is_lyric }
--   verses(), syllables()   as the protocol has them
--   bar_at(time_s)          the quarter note on which that bar starts, and how many it holds
--   quarter_s(quarter)      the time of a quarter note
--   place(track_id, parts, is_heard), next_take(clip), run(way), say(text), show_progress(text)
local module, folder, daw = ...

local json = module("json")
local way = module("mailbox", json, folder).read("punchin.json")
local mailbox = module("mailbox", json, way.mailbox)
local waiting = module("waiting", daw, mailbox)
local roles, grid = module("roles", daw, module("takes")), module("grid", daw)
local request = module("request", daw, roles, grid)
local actions, choices = module("actions", daw, mailbox, waiting, roles, grid, request)
local deliver = module("deliver", daw, waiting)
local follow = module("follow", daw, mailbox, waiting, grid, deliver, module("daemon", daw, mailbox, way))

return { actions = actions, choices = choices, follow = follow }
