"""Compiled parsing of the numbers in a text file. The text is an array of bytes."""

import math

import numpy as np

from sightbullet.support.arrays import Bytes, Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE = b" +-.09"
_E, _I, _N = b"ein"
_LOWER_CASE_BIT = 0x20  # Setting this bit turns an ASCII capital into its small letter.
_MAX_INTEGER = 10**15  # A longer run of digits is read as this number, so that none overflows.


def parse_floats(text: str) -> Floats:
    """Return one number for each word of a text, by the lenient rules of `read_float`."""
    return _parse_words(np.frombuffer(text.encode("latin-1", "replace"), np.uint8))


@kernel
def _parse_words(text: Bytes) -> Floats:
    numbers = np.empty(count_words(text, 0, len(text)))
    position = 0
    for index in range(len(numbers)):
        numbers[index], position = read_float(text, position, len(text))
    return numbers


@scalar
def skip_blanks(text: Bytes, position: int, end: int) -> int:
    """Return where the next word starts, or `end`. Control characters count as blanks."""
    while position < end and text[position] <= _SPACE:
        position += 1
    return position


@scalar
def skip_word(text: Bytes, position: int, end: int) -> int:
    """Return the position of the next blank, or `end`."""
    while position < end and text[position] > _SPACE:
        position += 1
    return position


@subroutine
def count_words(text: Bytes, position: int, end: int) -> int:
    """Return the number of words in `text[position:end]`."""
    count = 0
    position = skip_blanks(text, position, end)
    while position < end:
        count += 1
        position = skip_blanks(text, skip_word(text, position, end), end)
    return count


@scalar
def _read_sign(text: Bytes, position: int, end: int) -> tuple[int, int]:
    """Read an optional plus or minus sign. Return 1 or -1, and the position after the sign."""
    if position < end and text[position] == _MINUS:
        return -1, position + 1
    if position < end and text[position] == _PLUS:
        return 1, position + 1
    return 1, position


@subroutine
def read_integer(text: Bytes, position: int, end: int) -> tuple[int, int]:
    """Return the integer that starts at a position, or 0 if none does, and where it ends."""
    sign, position = _read_sign(text, position, end)
    value = 0
    while position < end and _ZERO <= text[position] <= _NINE:
        value = min(10 * value + int(text[position]) - _ZERO, _MAX_INTEGER)
        position += 1
    return sign * value, position


@subroutine
def read_float(text: Bytes, position: int, end: int) -> tuple[float, int]:
    """Return the number that the next word starts with, and the position after that word.

    Like C's `atof`, this ignores whatever follows the number. So the "-1.#IND00" that some
    exporters write is read as -1, and a word with no number is read as 0. A word that starts with
    "n" or "in", as "nan" and "inf" do, gives NaN.
    """
    sign, position = _read_sign(text, skip_blanks(text, position, end), end)
    if position + 2 < end:
        first, second = text[position] | _LOWER_CASE_BIT, text[position + 1] | _LOWER_CASE_BIT
        if first == _N or (first == _I and second == _N):
            return math.nan, skip_word(text, position, end)
    digits = 0.0  # all the digits as one whole number, without the decimal point
    divisor = 1.0
    is_after_point = False
    while position < end:
        if _ZERO <= text[position] <= _NINE:
            digits = 10 * digits + (int(text[position]) - _ZERO)
            if is_after_point:
                divisor *= 10
        elif text[position] == _POINT and not is_after_point:
            is_after_point = True
        else:
            break
        position += 1
    value = sign * digits / divisor
    if position < end and text[position] | _LOWER_CASE_BIT == _E:
        exponent, position = read_integer(text, position + 1, end)
        value *= np.power(10.0, exponent)
    return value, skip_word(text, position, end)
