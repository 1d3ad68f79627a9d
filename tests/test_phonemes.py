import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from helpers import GOLDEN
from hypothesis import given, strategies

from punchin.model.errors import ModelError
from punchin.model.spec import LyricSettings
from punchin.model.text.mandarin import syllable_phonemes
from punchin.model.text.phonemes import line_phonemes

RECORDED = json.loads((GOLDEN / "phonemes.json").read_text(encoding="utf-8"))


def spoken(text, **settings):
    return "|".join(line_phonemes(text, LyricSettings(**settings)))


def test_recorded_lines_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert dict(zip(RECORDED, pool.map(spoken, RECORDED), strict=True)) == RECORDED


def test_every_mandarin_syllable():
    recorded = json.loads((GOLDEN / "mandarin_syllables.json").read_text(encoding="utf-8"))
    assert {name: "|".join(syllable_phonemes(name[:-1], int(name[-1]))) for name in recorded} == recorded


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("$1.50", "one dollar, fifty cents"),
        ("£3", "three pounds"),
        ("3/4 time", "three quarters time"),
        ("1/3", "one third"),
        ("2.5", "two point five"),
        ("1900", "nineteen hundred"),
        ("1905", "nineteen oh five"),
        ("Rev. Green", "reverend. Green"),
        ("cafe\u0301", "café"),
        ("ｈｅｌｌｏ", "hello"),
        ("don´t", "don't"),
        ("love ❤️ you", "love you"),
    ],
)
def test_spellings(typed, meant):
    assert spoken(typed) == spoken(meant)


def test_plain_words_do_not_become_titles():
    assert spoken("rev it up, hon").startswith("ɹ|ɛ|v|_")
    assert spoken("thanks hon.").endswith("h|ɑː|n|.")


def test_a_model_may_keep_contractions_whole():
    assert spoken("don't", released_quirks=False) == "d|oʊ|n|t"


@pytest.mark.parametrize(
    ("text", "script"), [("привет", "Cyrillic"), ("사랑", "Hangul"), ("愛してる", "Hiragana")]
)
def test_other_scripts_are_named(text, script):
    with pytest.raises(ModelError, match=script):
        spoken(text)


def test_marks_alone_are_nothing_to_sing():
    assert spoken("♪ ... ♪") == spoken("") == ""


@given(
    strategies.text("aeost 0123456789$£%/.,'-…一不儿好嗯〇É\t", max_size=40) | strategies.text(max_size=20)
)
def test_any_text_gives_phonemes_or_a_message(text):
    with suppress(ModelError):
        assert all(line_phonemes(text, LyricSettings()))
