ardour {
  ["type"] = "EditorAction",
  name = "Punchin: NAME",
  license = "GPL-3.0-or-later",
  author = "Punchin",
  description = [[SUMMARY]],
}

-- `punchin install` writes one of these for each action.
-- Ardour keeps a compiled copy of this function, so all that may change is loaded from files.
function factory()
  return function()
    local folder = ARDOUR.user_config_directory(-1) .. "/punchin"
    local main = loadfile and loadfile(folder .. "/main.lua")
    if main then return main(folder).FUNCTION() end
    local remedy = loadfile and "Run `punchin install ardour` again."
      or "Punchin needs to read and write files. Turn off the preference that sandboxes all Lua scripts."
    LuaDialog.Message("Punchin", remedy, LuaDialog.MessageType.Error, LuaDialog.ButtonType.Close):run()
  end
end
