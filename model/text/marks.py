"""Punctuation that the networks read as tokens."""

MARKS = ",.?!:;'…"
WORD_GAP = "_"
HAN = "\u3007\u3400-\u9fff"  # for a character class
LATIN = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff"

_LOOK_ALIKES = str.maketrans("，。！？；：、‘’ʼ´`⋯", ",.!?;:,'''''…")


def plain_marks(text: str) -> str:
    """Map curly, full-width and dotted forms onto MARKS."""
    for dots in ("...", "···", "・・・"):
        text = text.replace(dots, "…")
    return text.translate(_LOOK_ALIKES)
