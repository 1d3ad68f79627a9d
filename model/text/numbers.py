"""Spell out English numbers the way the released weights heard them."""

import re
from functools import cache
from typing import Any

_MAX_DIGITS = 15  # longer runs are codes, not quantities


@cache
def _inflect() -> Any:
    import inflect  # takes seconds, and most lines hold no digits

    return inflect.engine()


def _cardinal(digits: str) -> str:
    words = _inflect().number_to_words
    if len(digits) > _MAX_DIGITS:
        return " ".join(words(digit) for digit in digits)
    value = int(digits)
    if not 1000 < value < 3000 or 2000 <= value < 2010:
        return words(value, andword="")
    if value % 100 == 0:
        return f"{words(value // 100)} hundred"
    return words(value, group=2, zero="oh").replace(",", "")


def _dollars(match: re.Match[str]) -> str:
    amounts = zip(match.groups("0"), ("dollar", "cent"), strict=True)
    parts = [f"{int(n)} {unit}{'s' * (int(n) != 1)}" for n, unit in amounts if int(n)]
    return f" {', '.join(parts) or 'zero dollars'} "


def _fraction(match: re.Match[str]) -> str:
    top, bottom = (_inflect().number_to_words(part) for part in match.groups())
    named = {"two": ("half", "halves"), "four": ("quarter", "quarters")}
    unit = named[bottom][top != "one"] if bottom in named else _inflect().ordinal(bottom)
    return f" {top} {unit} "


def spell_numbers(text: str) -> str:
    few = rf"[0-9]{{1,{_MAX_DIGITS}}}"
    text = re.sub(r"(?<=[0-9]),(?=[0-9])", "", text)
    text = re.sub(r"£([0-9]+)", r"\1 pounds", text)
    text = re.sub(rf"\$(?=\.?[0-9])({few})?(?:\.({few}))?", _dollars, text)
    text = re.sub(rf"({few})/({few})", _fraction, text)
    text = re.sub(r"(?<=[0-9])\.(?=[0-9])", " point ", text)
    text = re.sub(r"(?<=[0-9])%", " percent ", text)
    text = re.sub(rf"{few}(?:st|nd|rd|th)", lambda m: f" {_inflect().number_to_words(m[0])} ", text)
    return re.sub(r"[0-9]+", lambda m: f" {_cardinal(m[0])} ", text)
