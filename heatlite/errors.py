"""The errors that reach users as a message, never as a traceback."""

import difflib
import re
from collections.abc import Iterable, Sequence
from itertools import islice

#: Names that `nearest` looks at. Comparing more would hold up a service.
_MOST_COMPARED = 3000


class HeatliteError(Exception):
    """Something failed, and the message says why."""


class Refused(HeatliteError):
    """The request itself is at fault, and nothing was changed."""


def without_passwords(text: str) -> str:
    """Mask the password of any URL in a message that quotes the user, such as a database's URL."""
    return re.sub(r"://.*@", "://***@", text, flags=re.DOTALL)


def first_few(names: Sequence[str], most: int = 5) -> str:
    """Join the first few names for a message, and count the rest."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def nearest(name: object, known: Iterable[str]) -> str:
    """Return a clause that suggests the closest known name, or "" if none is close."""
    by_folded = {candidate.casefold(): candidate for candidate in islice(known, _MOST_COMPARED)}
    folded = str(name).casefold()[:200]
    # One slip in a short name leaves less in common.
    cutoff = 0.7 if len(folded) > 3 else 0.6
    matches = difflib.get_close_matches(folded, by_folded, n=1, cutoff=cutoff)
    return f"; did you mean {by_folded[matches[0]]!r}?" if matches else ""
