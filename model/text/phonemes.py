"""Phonemes for a lyric line in English, Mandarin or both."""

import re
import unicodedata

from ..errors import ModelError
from ..spec import LyricSettings
from .english import english_phonemes
from .marks import HAN, MARKS, WORD_GAP

_LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff"
# Digits, spaces and marks join the run before them, or the first run.
_RUNS = re.compile(f"[^{HAN}{_LATIN}]*[{HAN}][^{_LATIN}]*|[^{HAN}]+")
# The released front end puts a gap between English and Mandarin only after these sounds.
_GAP_AFTER = "pmftnlkxʃsɹaoəɛɪeɑʊŋiuwæjː"


def _tidy(text: str) -> str:
    """One spelling for accents, and plain forms for full-width letters and digits."""
    narrow = (unicodedata.normalize("NFKC", c) if c.isalnum() else c for c in text.replace("ʼ", "'"))
    return unicodedata.normalize("NFC", "".join(narrow)).replace("\u2044", "/")


def _refuse_other_scripts(text: str, settings: LyricSettings) -> None:
    singable = f"[{_LATIN}{HAN if 'Mandarin' in settings.languages else ''}0-9]"
    for character in text:
        if character.isalnum() and not re.match(singable, character):
            script = unicodedata.name(character, "unknown").split()[0].replace("CJK", "Chinese").title()
            languages = " and ".join(settings.languages)
            raise ModelError(
                f'"{text}" has {script} writing ({character}). This model sings {languages} only.'
            )


def line_phonemes(text: str, settings: LyricSettings) -> list[str]:
    """Empty if the line holds nothing to sing."""
    text = _tidy(text)
    _refuse_other_scripts(text, settings)
    phonemes: list[str] = []
    for run in _RUNS.findall(text):
        if re.search(f"[{HAN}]", run):
            phonemes += [WORD_GAP] * bool(phonemes and phonemes[-1][-1] in _GAP_AFTER) + _mandarin(run)
        else:
            phonemes += english_phonemes(run, settings.released_quirks)
    return phonemes if set(phonemes) - set(MARKS) else []


def _mandarin(run: str) -> list[str]:
    # Its dictionaries take a second to load, which English lyrics need not pay.
    from pypinyin.exceptions import PinyinNotFoundException

    from .mandarin import mandarin_phonemes

    try:
        return mandarin_phonemes(run)
    except (PinyinNotFoundException, KeyError) as error:
        raise ModelError(f'"{run}" has a character with no known Mandarin reading.') from error
