"""`Status`, which says for one kind of cloud object which statuses mean ready, busy or failed.

A collection, such as that of volumes, declares one. Waiting for a create or a delete then needs no
further code.
"""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Status:
    """Sorts the statuses of one kind of object by what they mean for a wait.

    A status that is in none of the sets is neither success nor a reason to replace the object: a
    wait goes on for a while, and then fails.
    """

    #: The object is complete and can be used.
    ready: Collection[str]
    #: The cloud is working on it.
    busy: Collection[str] = ()
    #: It is broken, and only a replacement helps.
    failed: Collection[str] = ("ERROR",)
    #: It is on its way out. If there is such a status, a delete waits until the object is gone.
    deleting: Collection[str] = ()
    #: It needs a person, and may hold data. A wait fails at once, but the object is not replaced.
    stuck: Collection[str] = ()

    def __post_init__(self) -> None:
        for name, statuses in vars(self).items():
            if isinstance(statuses, str):
                raise TypeError(f"{name} is a set of statuses: write {{{statuses!r}}}")
