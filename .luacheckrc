std = "lua53"
globals = { "factory", "signals" }
read_globals = {
  "ardour", "ARDOUR", "C", "Editing", "Editor", "LuaDialog", "LuaSignal", "PBD", "Session", "Temporal",
}
