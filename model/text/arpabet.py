"""ARPAbet, written as espeak-ng writes the same sounds."""

import re

_CONSONANTS = {
    "B": "b", "CH": "tʃ", "D": "d", "DH": "ð", "F": "f", "G": "ɡ", "HH": "h", "JH": "dʒ", "K": "k", "L": "l",
    "M": "m", "N": "n", "NG": "ŋ", "P": "p", "R": "ɹ", "S": "s", "SH": "ʃ", "T": "t", "TH": "θ", "V": "v",
    "W": "w", "Y": "j", "Z": "z", "ZH": "ʒ",
}  # fmt: skip
_VOWELS = {
    "AA": "ɑː", "AE": "æ", "AH": "ʌ", "AO": "ɔː", "AW": "aʊ", "AY": "aɪ", "EH": "ɛ", "ER": "ɜː", "EY": "eɪ",
    "IH": "ɪ", "IY": "iː", "OW": "oʊ", "OY": "ɔɪ", "UH": "ʊ", "UW": "uː",
}  # fmt: skip
SYMBOLS = (
    _CONSONANTS
    | {name + stress: phone for name, phone in _VOWELS.items() for stress in ("", "0", "1", "2")}
    | {"AH0": "ə", "ER0": "ɚ", "IY0": "i"}
)
# In order, on a word's symbols with a space after each.
_RULES = [
    (r"(?:(?<=\d )|(?<=\d R ))T (?=(?!AH0 N $)\w\w0)", "ɾ "),
    (r"AA\d? R ", "ɑːɹ "),
    (r"AO\d? R ", "ɔːɹ "),
    (r"EH\d? R ", "ɛɹ "),
    (r"I[HY][12]? R ", "ɪɹ "),
    (r"UH\d? R ", "ʊɹ "),
    (r"AO\d? (?=(NG|F|S|TH) )", "ɔ "),
    (r"AY\d? ER0 ", "aɪɚ "),
    (r"AY\d? AH0 ", "aɪə "),
    (r"IY0 AH0 ", "iə "),
    (r"(ER\d) (?=\w\w\d)", r"\1 R "),
    (r"^AH0 ", "ɐ "),
    (r"AH0 L (?!\w\w\d)", "əl "),
]


def espeak_phones(word: list[str]) -> list[str]:
    spelled = "".join(f"{symbol} " for symbol in word)
    for pattern, phones in _RULES:
        spelled = re.sub(pattern, phones, spelled)
    return [SYMBOLS.get(symbol, symbol) for symbol in spelled.split()]
