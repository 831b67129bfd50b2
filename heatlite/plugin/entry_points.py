"""Finds plugins by their entry points, and imports each only when it is asked for."""

import functools
from collections.abc import Mapping
from importlib.metadata import EntryPoint
from typing import Generic, TypeVar

from stevedore.named import NamedExtensionManager

from heatlite.errors import nearest
from heatlite.plugin.failure import describe
from heatlite.plugin.resource import Resource
from heatlite.template.faults import InvalidValue

T = TypeVar("T")


class Plugins(Generic[T]):
    """The plugins of one entry point group, each imported when it is first used.

    A plugin that fails to import disables its own names and nothing else.
    """

    def __init__(self, namespace: str, noun: str, extra: Mapping[str, T]) -> None:
        self._namespace, self._noun = namespace, noun
        self._loaded = dict(extra)
        self._broken: dict[str, str] = {}

    @functools.cached_property
    def _entry_points(self) -> dict[str, EntryPoint]:
        """Find the entry points on first use: that is slow, and many commands need none."""
        found = NamedExtensionManager[T](self._namespace, names=[]).list_entry_points()
        return {entry_point.name: entry_point for entry_point in found}

    def names(self) -> list[str]:
        return sorted({*self._entry_points, *self._loaded})

    def __contains__(self, name: object) -> bool:
        return name in self._loaded or name in self._entry_points

    def __getitem__(self, name: str) -> T:
        """Import and return the plugin of that name. Raises `InvalidValue`."""
        if name not in self:
            raise InvalidValue(f"unknown {self._noun} {name!r}{nearest(name, self.names())}")
        if name not in self._loaded and name not in self._broken:
            try:
                self._loaded[name] = self._entry_points[name].load()
            except (Exception, SystemExit) as error:
                self._broken[name] = describe(error)
        if name in self._broken:
            cause = self._broken[name]
            raise InvalidValue(
                f"{self._noun} {name!r} is disabled: its plugin failed to load: {cause}"
            )
        return self._loaded[name]


class ResourceTypes(Plugins[type[Resource]]):
    """The installed resource types, and the `extra` ones."""

    def __init__(self, extra: Mapping[str, type[Resource]]) -> None:
        super().__init__("heatlite.resources", "resource type", extra)

    def checked(self, name: str) -> type[Resource]:
        """Return the class of that type. Raises `InvalidValue` if it is missing or is no `Resource`."""
        found: object = self[name]
        if not (isinstance(found, type) and issubclass(found, Resource)):
            raise InvalidValue(f"resource type {name!r} is disabled: its plugin is not a Resource")
        return found
