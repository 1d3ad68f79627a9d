ardour {
  ["type"] = "EditorHook",
  name = "Punchin: place takes",
  license = "GPL-3.0-or-later",
  author = "Punchin",
  description = [[Put each take on the timeline as it is finished.]],
}

function signals()
  return LuaSignal.Set():add({ [LuaSignal.LuaTimerDS] = true })
end

-- Ardour keeps a compiled copy of this function, so all that may change is loaded from files.
function factory()
  local punchin
  return function(signal)
    if signal ~= LuaSignal.LuaTimerDS then return end
    if not punchin then
      local folder = ARDOUR.user_config_directory(-1) .. "/punchin"
      local main = loadfile and loadfile(folder .. "/main.lua")
      punchin = main and main(folder)
    end
    if punchin then punchin.receive() end
  end
end
