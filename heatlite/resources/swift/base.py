"""The base class of OS::Swift::Container and AWS::S3::Bucket, which both make a Swift container.

A container's name is its id, so it belongs to a resource only while it carries that resource's
marker. A replacement of the same name adds its own marker, and the container is deleted with the
last of the two.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterable
from typing import Any, ClassVar
from urllib.parse import urlsplit

from heatlite.plugin import (
    Cloud,
    Conflict,
    Difference,
    Impact,
    InvalidValue,
    Marker,
    NotFound,
    attribute,
    is_known,
    patiently,
)
from heatlite.resources.swift.account import Headers, SetsAccountMetadata, is_key
from heatlite.scheduler import Task

_ACCOUNT = "x-account-"


def header(name: str, value: Any, *path: str | int) -> Headers:
    """Return one header as Swift stores it. `path` leads to the property, for an error."""
    if not is_known([name, value]):
        return {}
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or name.endswith("-Meta-"):
        raise InvalidValue(f"{name!r} cannot be the name of an HTTP header", *path)
    text = "" if value is None else str(value).strip()
    if isinstance(value, dict | list) or re.search(r"[\x00-\x1f\x7f]", text):
        raise InvalidValue(f"the value of {name} must be one line of text", *path)
    return {name.lower().replace("_", "-"): text}


def entries(headers: Headers, prefix: str, keys: Iterable[Any]) -> dict[Any, str]:
    """Turn headers back into a property's map, spelling each key as in `keys` if it is there."""
    spelt = {name: key for key in keys for name in header(f"{prefix}-{key}", "")}
    return {spelt.get(name, name[len(prefix) + 1 :]): text for name, text in headers.items()}


class SwiftContainer(SetsAccountMetadata):
    """The base of both container types. Subclasses say which headers their properties stand for."""

    service = "object-store"
    resumable = True
    loss = Impact.ERASES
    #: By property: how the names of all its headers begin. Any others of these were added by hand.
    prefixes: ClassVar[dict[str, Any]]

    def headers(self, given: dict[str, Any]) -> dict[str, Headers]:
        """The headers that those properties ask for, by property. An empty one must be absent."""
        raise NotImplementedError

    def headers_as_property(self, name: str, headers: Headers) -> Any:
        """Turn one property's headers back into its value: the reverse of `headers`."""
        raise NotImplementedError

    def handle_create(self) -> Task:
        name = self.host.data.setdefault(
            "name", self.props.given().get("name") or self.physical_name
        )

        def create(marker: Marker) -> str:
            earlier = self.host.find(name)
            if isinstance(earlier, SwiftContainer) and earlier._is_handing_over(self.cloud):
                self.cloud.objects.mark(name, self._own(marker))
                return str(name)
            return self.cloud.objects.create(name, self._own(marker))

        self.once(create)
        yield from self._set_headers()

    def find_marked(self, marker: Marker, key: str) -> str | None:
        return self.cloud.objects.marked(self.recall("name"), self._own(marker))

    def handle_adopt(self) -> None:
        self.host.data["purge"] = self.props.given().get("PurgeOnDelete")
        self.remember("markers", self.cloud.objects.show(self.physical_id)["markers"])

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        actual, had = self._reading()["headers"], self._wanted(before)
        self.assume_account_headers({k: v for k, v in had.items() if k.startswith(_ACCOUNT)})
        return self._set_headers(
            *(one for name in self.repairing for one in self._of(name, actual))
        )

    def _set_headers(self, *unwanted: str) -> Task:
        """Set the wanted headers, and remove the `unwanted` and any others that it set earlier."""
        wanted = self._wanted(self.props)
        account = {name: wanted.pop(name) for name in list(wanted) if name.startswith(_ACCOUNT)}
        own = dict.fromkeys(self.recall("headers", ()), "") | wanted
        self.host.data["purge"] = self.props.given().get("PurgeOnDelete")
        self.remember("headers", list(own))
        self.cloud.objects.update(self.physical_id, dict.fromkeys(unwanted, "") | own)
        self.host.data["headers"] = list(wanted)
        yield from self.set_account_headers(account)

    def _wanted(self, props: Any) -> Headers:
        return {k: v for part in self.headers(props.given()).values() for k, v in part.items()}

    def _of(self, name: str, actual: Headers) -> list[str]:
        """Return the names of the container's headers that belong to the property."""
        return [one for one in actual if one.startswith(self.prefixes.get(name, ()))]

    def handle_delete(self) -> Task:
        if self.physical_id:
            with contextlib.suppress(NotFound):
                # Two holders that looked at once would each leave the container to the other.
                yield from self.cloud.objects.in_turn(self.physical_id, self._delete())
        yield from self.set_account_headers({})

    def _delete(self) -> Task:
        """Delete the container, or only this resource's marker if another resource holds it too."""
        objects, name = self.cloud.objects, self.physical_id
        if set(self._reading()["markers"]) - set(self._markers):
            objects.unmark(name, *self._markers)
            return
        if self.recall("purge"):
            yield from objects.purge(name)
        elif held := objects.listing(name):
            count = "an object" if len(held) == 1 else f"{len(held)} objects"
            raise Conflict(f"container {name!r} still holds {count}: empty it, and try again")
        # Swift takes a moment to see that it is empty.
        yield from patiently(lambda: objects.delete(name))

    def handle_retain(self) -> None:
        self.leave_account_headers()
        self.cloud.objects.unmark(self.physical_id, *self._markers)

    def handle_mark(self) -> None:
        if self.physical_id:
            stack, path = self.host.root_stack_name, self.host.path
            self.cloud.objects.move_markers(self.physical_id, stack, path, self._markers)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        """Whether the attribute shows headers, which are all that an update changes."""
        return attribute in ("show", "HeadContainer")

    def claims(self) -> list[str]:
        """Tell the engine that only one resource can have a container of this name."""
        name = self.props.given().get("name")
        return [f"container {name!r}"] if is_known(name) and name else []

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Refuse to hand a retained container over to a replacement."""
        if not (self.host.retained and self.is_healthy()):
            return None
        if set(self._reading()["markers"]) - set(self._markers):
            # Another resource holds it too, as the original does during a rollback.
            return None
        return (
            f"the container {self.physical_id!r} is retained: "
            "give a move, or give its successor another name"
        )

    def handle_release(self, contested: set[str]) -> None:
        """Let a replacement of the same name take the container over, and clear this one's headers."""
        if not self.is_healthy():
            return
        if not self._markers:
            # Mark a container that was adopted without a marker, or it would be deleted with a
            # replacement that is rolled back.
            marker = Marker(self.host.root_stack_name, self.host.path, self.host.unique_id)
            self.cloud.objects.mark(self.physical_id, marker)
            self.remember("markers", [marker.attempt])
        self.remember("released", True)
        self.cloud.objects.update(self.physical_id, dict.fromkeys(self.recall("headers", ()), ""))

    def handle_reclaim(self) -> Task:
        """Take the container back and set its headers again, as in a rollback."""
        self.remember("released", False)
        return self.handle_update(self.props, set())

    def is_healthy(self) -> bool:
        try:
            return bool(self.physical_id and self._reading())
        except NotFound:
            return False

    def handle_check(self) -> None:
        self._reading()

    def drift(self) -> dict[str, Any]:
        actual, drift = self._reading()["headers"], {}
        if any(name.startswith(_ACCOUNT) for name in self._wanted(self.props)):
            actual = self.cloud.objects.account() | actual
        for source, part in self.headers(self.props.given()).items():
            added = [name for name in self._of(source, actual) if not part.get(name)]
            if added or any(
                _normalised_acl(k, v) != _normalised_acl(k, actual.get(k, ""))
                for k, v in part.items()
            ):
                found = _masked({name: actual[name] for name in (*part, *added) if name in actual})
                additions = tuple(f"the header {name}" for name in added)
                drift[source] = Difference(
                    self.headers_as_property(source, found), additions=additions
                )
        return drift

    @attribute("show", "map", volatile=True)
    def show(self) -> Any:
        """The container's headers."""
        return _masked(self._reading()["headers"])

    @attribute("DomainName", "string")
    def domain_name(self) -> str | None:
        """The host name of Swift."""
        return urlsplit(self.cloud.objects.url()).hostname

    @attribute("WebsiteURL", "string")
    def website_url(self) -> str:
        """The URL of the container."""
        return self.cloud.objects.url(self.physical_id)

    @property
    def _markers(self) -> list[str]:
        return list(self.recall("markers", [self.host.unique_id]))

    def _own(self, marker: Marker) -> Marker:
        """Return the one marker that all attempts use, since they reach the same container."""
        return dataclasses.replace(marker, attempt=self.host.unique_id)

    def _is_handing_over(self, cloud: Cloud) -> bool:
        return self.cloud is cloud and bool(self.recall("released")) and self.is_healthy()

    def _reading(self) -> dict[str, Any]:
        """Read the container. Raises `NotFound` if it is gone or has lost this resource's marker."""
        reading = self.cloud.objects.get(self.physical_id)
        if reading is None or not set(self._markers) <= set(reading["markers"]):
            raise NotFound(f"container {self.physical_id!r} is gone, or is another one by now")
        return reading


def _masked(headers: Headers) -> Headers:
    """Mask the keys for temporary URLs, with which anyone could read and write every object."""
    return {name: "******" if text and is_key(name) else text for name, text in headers.items()}


def _normalised_acl(name: str, value: str) -> str:
    """Normalise an access list as Swift does, so that it can be compared."""
    if name not in ("x-container-read", "x-container-write"):
        return value
    grants = (re.sub(r"^\.r\w* *: *(\*(?=.))?", ".r:", one.strip()) for one in value.split(","))
    return ",".join(filter(None, grants))
