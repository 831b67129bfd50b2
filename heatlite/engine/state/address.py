"""The address of a resource: the names that lead to it through nested stacks, as in `web.0.server`."""

import re
from collections.abc import Collection

_NAME = re.compile(r'(?:"((?:[^"\\]|\\.)*)"|([^.]*))(?:\.|\Z)', re.DOTALL)


class Address(tuple[str, ...]):
    """The names from the root stack down to a resource. `str` gives its path, as users write it."""

    @classmethod
    def parse(cls, path: str) -> "Address":
        found = (one for one in _NAME.finditer(path) if one[0])
        return cls(one[2] if one[1] is None else re.sub(r"\\(.)", r"\1", one[1]) for one in found)

    @classmethod
    def among(cls, path: str, known: Collection["Address"]) -> "Address":
        """Parse a path that a user typed. Its quotes may be left out if only one of `known` fits."""
        if (exact := cls.parse(path)) in known:
            return exact
        fitting = [address for address in known if ".".join(address) == path]
        return fitting[0] if len(fitting) == 1 else exact

    @property
    def parent(self) -> "Address":
        return Address(self[:-1])

    def child(self, name: str) -> "Address":
        return Address((*self, name))

    def is_within(self, outer: "Address") -> bool:
        """Whether it is `outer`, or lies below it."""
        return self[: len(outer)] == outer

    def __str__(self) -> str:
        return ".".join(map(_quoted, self))


def _quoted(name: str) -> str:
    if name and "." not in name and name[0] != '"':
        return name
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", name))
