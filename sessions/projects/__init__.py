"""The files that DAWs exchange: REAPER projects, DAWproject and MIDI."""
