"""XML cannot hold most control characters, so a table's XML has private-use characters in their place."""

import re

NOT_IN_XML = "".join(map(chr, (*range(1, 9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF)))
STAND_INS = "".join(chr(0x10FF00 + ord(character) % 128) for character in NOT_IN_XML)

_ITSELF = "\U0010ff80"  # before a stand-in, or itself, that really is in the data
_SHORT = 200  # characters, up to which one look at each costs less than the replacements
_WRITTEN = dict(zip(NOT_IN_XML, STAND_INS, strict=True))
_READ = dict(zip(STAND_INS, NOT_IN_XML, strict=True))
_AMBIGUOUS = re.compile(f"[{STAND_INS}{_ITSELF}]")
_STANDING_IN = re.compile(f"{_ITSELF}(.)|[{STAND_INS}]")


def writable(text: str) -> str:
    if len(text) < _SHORT and text.isprintable():
        return text
    for character, stand_in in _WRITTEN.items():  # several times as fast as one pass of a regular expression
        text = text.replace(character, stand_in)
    return text


def restorable(text: str) -> str:
    """Writable, and such that `restored` gives exactly the text back."""
    return writable(text if text.isascii() else _AMBIGUOUS.sub(lambda match: _ITSELF + match[0], text))


def restored(text: str) -> str:
    return text if text.isascii() else _STANDING_IN.sub(lambda match: match[1] or _READ[match[0]], text)
