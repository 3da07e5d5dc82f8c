"""The order in which R sorts text, which decides a factor's reference level.

It is a dictionary's order, as in every common locale but C: "<5", "10", "a", "B", "é", "f".
"""

import unicodedata

_PUNCTUATION = "\t\n\r _-‐–—,;:!?.'\"()[]{}@*/\\&#%`^°+±<=>|~−≤≥$£€"
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})


def dictionary_order(text: str) -> tuple[object, ...]:
    """A sort key: by letters first, then by accents, then small letters before capitals."""
    accented = unicodedata.normalize("NFKD", text.casefold().translate(_UNDECOMPOSED))
    letters = [_place(character) for character in accented if not unicodedata.combining(character)]
    return letters, accented, text.swapcase()


def _place(character: str) -> int:
    found = _PUNCTUATION.find(character)
    return found if found >= 0 else len(_PUNCTUATION) + ord(character)
