"""Taking a mistake in kernel code through Numba, and laying it at a line of the user's own."""

import re
from contextvars import ContextVar

from numba.core import errors
from numba.core.ir import Loc

from fastrl.lanes.symbolic import KernelError, Place

ONLY_STATEMENTS = "kernel code has assignments, `if`, `while`, `for ... in range()` and `return` only"
UNSET_ADVICE = "give it one first. What is kept between steps belongs to `me`, declared in the class as a Variable()"
UNPACKING = "only a tuple can be unpacked, into as many names as it has members"
# What Numba's own complaints mean here.
_TRANSLATIONS = {
    "Variable .* is not defined": f"a variable has no value here; {UNSET_ADVICE}",
    "getiter": "a `for` runs over range(n), or a tuple whose members are all of one type. "
    "For a row, write `for a in range(me.actions):` and index it",
    "range": "range needs a whole number that all trials share, such as me.actions or a Count parameter. "
    "For a count that differs between trials, write `while anyof(k < count):`",
    "unify return type": "every `return` of a function must give the same kind of thing",
    "unify": "a variable must hold the same kind of thing on every path. Keep a row that a loop changes in a Table",
}

mistakes: ContextVar[list[KernelError]] = ContextVar("mistakes")


def mistake(location: Loc, error: str | Exception) -> errors.TypingError:
    """An error for Numba to carry, which it may yet retract. It rewords errors, so this one holds only a ticket."""
    here = Place(location.filename, location.line)
    error = error if isinstance(error, KernelError) else KernelError(str(error))
    places = [place for place in (error.place, here, error.suspect) if place]
    found = mistakes.get()
    found.append(KernelError(error.reason, next((place for place in places if place.is_users), places[0])))
    return errors.TypingError(f"<mistake {len(found) - 1}>")


def redeem(error: Exception, otherwise: Place) -> KernelError:
    """The mistake behind an error that came out of Numba."""
    if ticket := re.search(r"<mistake (\d+)>", str(error)):
        return mistakes.get()[int(ticket[1])]
    complaint = next((line for line in str(error).splitlines() if line.strip() and "Failed in" not in line), "")
    unsupported = ONLY_STATEMENTS if isinstance(error, errors.UnsupportedBytecodeError) else complaint
    reason = next((advice for sign, advice in _TRANSLATIONS.items() if re.search(sign, complaint)), unsupported)
    location = getattr(error, "loc", None)
    return KernelError(reason, Place(location.filename, location.line) if location and location.line else otherwise)
