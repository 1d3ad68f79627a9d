import json
from pathlib import Path

import pytest
from helpers import shared

from punchin.sessions.errors import SessionError
from punchin.sessions.lyrics import read_lyrics
from punchin.sessions.request import Line

CLEAN = "[00:01.50]Slow river\n[01:02.00]Take me home\n"
LINES = [Line(1.5, "Slow river"), Line(62, "Take me home")]


def lyrics(data):
    Path("song.lrc").write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_lyrics(Path("song.lrc"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(".", ","),
        "My Song\n\n" + CLEAN,
        "[ti:My Song]\n[Verse 1]\n" + CLEAN.replace("\n", "\n\nChorus:\n", 1),
        "[1:02]Take  me\u00a0home \n [0:01.5] Slow river",
        "[00:01.500]<00:01.50>Slow <00:02.00>river\n[00:30.00]\n[01:02:00]Take me home",
        "[offset:+500]\n[00:02.00]Slow river\n[01:02.50]Take me home",
    ],
)
def test_files_as_people_save_them(text):
    assert lyrics(text) == LINES


def test_rows_that_might_have_been_lyrics_are_named(caplog):
    assert lyrics("My Song\n[00:01.00]Break\n[00:02.00]Break.") == [Line(2, "Break.")]
    assert all(part in caplog.text for part in ('line 1: "My Song"', 'line 2: "Break"'))


def test_several_stamps_repeat_a_line():
    assert lyrics("[00:09.00][00:01.00]Again") == [Line(1, "Again"), Line(9, "Again")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN + "One more line\n", "line 3.*needs a time stamp"),
        ("00:00.50 First\n" + CLEAN, "line 1.*needs a time stamp"),
        ("[00:0x.50]First\n" + CLEAN, "line 1.*needs a time stamp"),
        ("Only words", "no timed lines"),
        (CLEAN.replace("\n", " "), "line 1.*new line"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("[00:01.00]" + "la " * 200, "line 1.*500 characters"),
        (CLEAN * 30000, "too large"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_what_would_lose_words_is_refused(data, message):
    with pytest.raises(SessionError, match=message):
        lyrics(data)


def test_command(punchin):
    lyrics("[00:01.50]Go.")
    (row,) = json.loads(punchin("lyrics song.lrc --json").out)
    assert (row["start"], row["text"], row["phonemes"]) == (1.5, "Go.", ["ɡ", "oʊ", "."])


def test_the_authors_example():
    path = shared("samples/lyrics/eg_en.lrc")
    assert len(read_lyrics(path)) == len(path.read_text(encoding="utf-8").strip().splitlines())
