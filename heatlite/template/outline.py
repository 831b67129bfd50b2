"""`Part`, the helper with which the template parser reads one map, such as a resource or a parameter.

It checks for missing, unknown and wrongly typed keys. Each mistake is recorded as a `Fault` with
its line, and parsing goes on, so that all mistakes are reported together.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from heatlite.errors import nearest
from heatlite.scheduler.sharing import maybe_yield
from heatlite.template.document import locate
from heatlite.template.faults import Fault, Location
from heatlite.template.values import KIND_NAMES, describe
from heatlite.template.versions import Version


@dataclass(frozen=True)
class Part:
    """One map in a template, such as a resource, with methods that read and check its keys.

    Faults call it `title`. Keys are passed by their HOT names, and translated for CloudFormation.
    """

    source: dict[str, Any]
    title: str
    location: Location
    version: Version
    faults: list[Fault]

    def __contains__(self, key: str) -> bool:
        return self.version.spell(key) in self.source

    def at(self, key: str, *path: str | int) -> Location:
        return locate(self.source, self.location, self.version.spell(key), *path)

    def fault(self, cause: str, key: str = "", *path: str | int, warning: bool = False) -> None:
        self.faults.append(Fault(self.at(key, *path), cause, warning))

    def get(self, key: str, *kinds: type, nullable: bool = False) -> Any:
        """Return the value of a key, or None if it is missing. A value of another type than
        `kinds` is reported as a fault, and gives None too."""
        value = self.source.get(self.version.spell(key))
        if not kinds or isinstance(value, kinds) or key not in self or (nullable and value is None):
            return value
        wanted = " or ".join(KIND_NAMES[kind] for kind in kinds)
        name = self.version.spell(key)
        self.fault(f"{name!r} of {self.title} must be {wanted}, not {describe(value)}", key)
        return None

    def require(self, key: str) -> None:
        if key not in self:
            self.fault(f"{self.title} has no {self.version.spell(key)!r}")

    def allow(
        self,
        keys: Iterable[str],
        later: dict[str, str] | None = None,
        *,
        noun: str = "key",
        warning: bool = False,
    ) -> None:
        """Report any key that is not in `keys`. `later` gives more keys, each with the HOT version
        that introduced it."""
        maybe_yield()
        later = later or {}
        allowed = [key if key[0].isupper() else self.version.spell(key) for key in keys]
        allowed += [key for key, date in later.items() if self.version.since(date)]
        for key in self.source:
            if key not in allowed:
                maybe_yield()
                cause = f"unknown {noun} {key!r} in {self.title}{nearest(key, allowed)}"
                if key in later and self.version.is_hot:
                    cause = f"the {noun} {key!r} in {self.title} needs HOT version {later[key]}"
                fault = Fault(locate(self.source, self.location, key), cause, warning)
                self.faults.append(fault.knowing(kind=f"unknown {noun}", name=key))

    def inner(self, source: Any, title: str, at: Location) -> "Part":
        """Return a nested map as a `Part`. If `source` is no map, report only that, and nothing
        within."""
        if isinstance(source, dict):
            return Part(source, title, at, self.version, self.faults)
        self.faults.append(Fault(at, f"{title} must be a map, not {describe(source)}"))
        return Part({}, title, at, self.version, [])

    def entries(self, section: str, noun: str) -> Iterator[tuple[str, "Part"]]:
        """Yield the name and the `Part` of each entry of a section, such as each resource."""
        if self.get(section):
            for name, entry in (self.get(section, dict) or {}).items():
                maybe_yield()
                yield name, self.inner(entry, f"{noun} {name!r}", self.at(section, name))
