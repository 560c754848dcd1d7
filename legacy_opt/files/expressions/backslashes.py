"""On Windows, tf.keras replaced each byte 0x5C of a function's code by 0x2F, meaning only the path in it."""

import itertools
import math
import struct
from decimal import Decimal

SLASH = 0x2F
BACKSLASH = 0x5C
# A number that a person typed is short. With one byte changed, it nearly always needs all 17 digits.
_MOST_TYPED_DIGITS = 8
_FEWEST_ACCIDENTAL_DIGITS = 14
_NEGLIGIBLE = 1e-10


def _digits(value: float) -> int:
    return len(Decimal(repr(value)).normalize().as_tuple().digits)


def readings(raw: bytes, form: str) -> list[float]:
    """The numbers that `raw` may have stood for. There is one if the others can be ruled out; else its own is first."""
    choices = [(SLASH, BACKSLASH) if byte == SLASH else (byte,) for byte in raw]
    stored, *others = [struct.unpack(form, bytes(choice))[0] for choice in itertools.product(*choices)]
    if not others or isinstance(stored, int):
        return [stored, *others]
    shortest, second, *_ = sorted([stored, *others], key=_digits)
    if _digits(shortest) <= _MOST_TYPED_DIGITS and _digits(second) >= _FEWEST_ACCIDENTAL_DIGITS:
        return [shortest]
    return [stored, *(other for other in others if not math.isclose(other, stored, rel_tol=_NEGLIGIBLE))]


def is_from_unix(filename: str) -> bool:
    """A full path on Windows starts with a drive, or with two separators. A relative one tells nothing."""
    return filename.startswith("/") and not filename.startswith("//")
