"""Punctuation that the networks read as tokens."""

MARKS = ",.?!:;'…"
WORD_GAP = "_"
HAN = "\u3007\u3400-\u9fff"  # for a character class

_LOOK_ALIKES = str.maketrans("，。！？；：、‘’ʼ´`⋯", ",.!?;:,'''''…")


def plain_marks(text: str) -> str:
    """Map curly, full-width and dotted forms onto MARKS."""
    for dots in ("...", "···", "・・・"):
        text = text.replace(dots, "…")
    return text.translate(_LOOK_ALIKES)
