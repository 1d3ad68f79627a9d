-- `punchin install` writes one of these for each action.
local folder = select(2, reaper.get_action_context()):match("^(.*)[/\\]") .. "/library"
assert(loadfile(folder .. "/main.lua"))(folder, "FUNCTION")
