"""The installed scripts in a real Ardour, against a real daemon."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from ardour_rig import open_ardour
from helpers import program, read, serving, wait_until, write_song

from punchin.bridge.home import Home
from punchin.sessions.request import Line, TextStyle
from punchin.sessions.takes import TakeStore

pytestmark = pytest.mark.ardour

SET_UP = """
local function at(sample) return Temporal.timepos_t(sample) end
local files = C.StringVector()
files:push_back([[REFERENCE]])
local track = Session:route_by_name("Reference"):to_track()
Editor:do_import(files, Editing.ImportSerializeFiles, Editing.ImportToTrack, ARDOUR.SrcQuality.SrcBest,
  ARDOUR.MidiTrackNameSource.SMFTrackName, ARDOUR.MidiTempoMapDisposition.SMFTempoIgnore, at(0),
  ARDOUR.PluginInfo(), track, false)
local region = track:playlist():region_list():table()[1]
region:trim_front(at(24000))
local selection = ArdourUI.SelectionList()
selection:push_back(Editor:regionview_from_region(region))
Editor:set_selection(selection, ArdourUI.SelectionOp.Set)
for sample, name in pairs({ [0] = "style: rock", [144000] = 'Café "lights" \\\\ glow', [288000] = "unnamed1",
    [432000] = "Second line" }) do
  Session:locations():add_range(at(sample), at(sample + 48000)):set_name(name)
end
"""
REGIONS = """
local rows = {}
for region in Session:route_by_name("TRACK"):to_track():playlist():region_list():iter() do
  local left = region:source(0):to_filesource()
  rows[#rows + 1] = table.concat({ region:position():samples(), region:length():samples(), region:layer(),
    left:path() }, "\\t")
end
return table.concat(rows, "\\n")
"""
BOUNCE = """
local track, unused = Session:route_by_name("Song"):to_track(), ARDOUR.LuaAPI.nil_proc()
local bounced = track:bounce_range(0, 600001, ARDOUR.InterThreadInfo(), unused, false, "heard")
return bounced:source(0):to_filesource():path()
"""


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ardour")
    home = Home(folder / 'it\'s "my" hôme')
    with open_ardour(folder / "daw", home) as ardour:
        ardour.lua(SET_UP.replace("REFERENCE", str(write_song(folder / "reference.wav", 3, 48000))))
        yield ardour, home


def regions(ardour, track="Song"):
    rows = [row.split("\t") for row in ardour.lua(REGIONS.replace("TRACK", track)).splitlines()]
    return [
        (int(row[0]), int(row[1]), *row[3:])
        for row in sorted(rows, key=lambda row: (int(row[2]), int(row[0])))
    ]


def press(ardour, start, end):
    ardour.lua(f"Editor:set_punch_range(Temporal.timepos_t({start}), Temporal.timepos_t({end}), 'punch')")
    ardour.lua(
        'Session:route_by_name("Song"):rec_enable_control():set_value(1, PBD.GroupControlDisposition.NoGroup)'
    )
    wait_until(
        lambda: ardour.lua('return Session:route_by_name("Song"):rec_enable_control():get_value()') == "1.0"
    )
    ardour.lua('Editor:access_action("LuaAction", "script-1")')


def test_without_a_daemon_a_dialog_says_so_and_the_request_is_withdrawn(studio):
    ardour, home = studio

    def xdotool(*words):
        command = [program("xdotool", "xdotool"), *words]
        return subprocess.run(command, env=ardour.environment, capture_output=True, text=True).stdout.strip()

    press(ardour, 0, 48000)
    dialog = wait_until(lambda: xdotool("search", "--onlyvisible", "--name", "^Punchin$"))
    xdotool("windowfocus", "--sync", dialog, "key", "Escape")
    wait_until(lambda: not xdotool("search", "--onlyvisible", "--name", "^Punchin$"))
    assert not list(home.mailbox.iterdir())
    assert regions(ardour) == []


def test_render_continue_and_inpaint_land_on_the_exact_sample(studio):
    ardour, home = studio
    reference, spans, takes = (
        regions(ardour, "Reference"),
        [(123457, 400003), (400003, 600001), (200001, 300007)],
        [],
    )
    with serving(home):
        for count, (start, end) in enumerate(spans, start=1):
            press(ardour, start, end)
            wait_until(lambda count=count: len(regions(ardour)) == count)
            position, length, left_copy = regions(ardour)[-1]
            assert (position, length) == (start, end - start)
            takes.append(TakeStore(home.takes).get(Path(left_copy).name.partition("-")[0]))
            assert np.array_equal(read(left_copy)[:, 0], read(takes[-1].pieces[0].path)[:, 0])

    first = takes[0].request
    assert first.rate_hz == 48000
    assert set(first.lyrics) == {Line(3, 'Café "lights" \\ glow'), Line(9, "Second line")}
    assert first.styles[0] == TextStyle("rock")
    assert (first.styles[1].region.offset, first.styles[1].region.length) == (24000, 120000)
    assert np.diff(first.beats_s[14:19]) == pytest.approx([0.6, 0.6, 0.48, 0.48], abs=1e-4)
    assert [take.parent_id for take in takes] == [None, takes[0].id, takes[0].id]
    assert regions(ardour, "Reference") == reference
    played, files = read(ardour.lua(BOUNCE))[:, 0], np.zeros(spans[1][1])
    for take, (start, end) in zip(takes, spans, strict=True):
        files[start:end] = read(take.pieces[0].path)[:, 0]
    np.testing.assert_allclose(played, files, atol=1e-6)
    ardour.lua("Editor:undo(1)")
    assert [region[:2] for region in regions(ardour)] == [(start, end - start) for start, end in spans[:2]]
    assert not list(home.mailbox.iterdir())
