"""What one cell of a table means. Each function raises ValueError with the end of a sentence about the cell."""

import math
import re
import unicodedata
from collections.abc import Collection
from numbers import Real

import numpy as np

from fastrl.arrays import Label
from fastrl.envs.limits import MAX_REWARD

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?: ?(%)| ?/ ?([1-9]\d{0,17}))?")
_INTEGER = re.compile(r"([-+]?[0-9]{1,18})(?:[.,]00?)?")
_PADDED = re.compile(r"[-+]?0[0-9]")
_MINUS_INFINITY = re.compile(r"[-−] ?(∞|inf|infinity)", re.IGNORECASE)
_FLAGS = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(("false", "f", "no", "n"), False)


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def number(cell: object) -> float:
    """A number, also one written with a decimal comma, as a percentage or as a fraction."""
    if isinstance(cell, str) and (found := _NUMBER.fullmatch(" ".join(cell.split()).translate({44: ".", 8722: "-"}))):
        cell = float(found[1]) / (100 if found[2] else int(found[3] or 1))
    if not isinstance(cell, Real):
        raise ValueError("is not a number; write one such as -1234.5, with no unit")
    if cell < -MAX_REWARD or not cell <= MAX_REWARD:  # NaN too
        raise ValueError(f"is not a number from {-MAX_REWARD:g} to {MAX_REWARD:g}")
    return float(cell)


def number_or_flag(cell: object) -> float:
    """TRUE is 1 and FALSE is 0."""
    return float(_FLAGS[word]) if (word := str(cell).strip().lower()) in _FLAGS else number(cell)


def number_or_forbidden(cell: object) -> float:
    """−∞ is the usual mark of a forbidden action."""
    return -math.inf if _MINUS_INFINITY.fullmatch(str(cell).strip()) else number(cell)


def flag(cell: object) -> bool:
    if isinstance(cell, str):
        word = cell.strip().lower()
        cell = _FLAGS.get(word, int(found[1]) if (found := _INTEGER.fullmatch(word)) else None)
    if cell not in (0, 1):
        raise ValueError("is neither true nor false; write true, false, 1 or 0")
    return bool(cell)


def label(cell: object) -> str:
    """A label's text. Spreadsheets and data frames turn 1 into 1.0, so those are one label, but 01 is another."""
    if not isinstance(cell, str | Real | np.bool_) or cell != cell:
        raise ValueError("is not a label; use text or a whole number")
    text = unicodedata.normalize("NFC", str(cell).strip())
    found = _INTEGER.fullmatch(text)
    return str(int(found[1])) if found and not _PADDED.match(text) else text


def likeness(text: str) -> Label:
    """What two labels have in common if one may be a mere respelling of the other."""
    if found := _INTEGER.fullmatch(text):
        return int(found[1])
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words))).removesuffix(".") or text


def ordered(texts: Collection[str]) -> dict[str, Label]:
    """Each text's label, in numerical order if all are integers, and else as they came."""
    if not all(map(_INTEGER.fullmatch, texts)):
        return {text: text for text in texts}
    padded = any(map(_PADDED.match, texts))
    return {text: text if padded else int(text) for text in sorted(texts, key=likeness)}
