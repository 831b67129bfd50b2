"""The resource types OS::Octavia::L7Policy and L7Rule, which route requests by their content."""

import contextlib
from collections.abc import Hashable, Iterable
from typing import Any

from heatlite.plugin import NotFound, field_attribute, is_known, prop
from heatlite.resources.octavia import api
from heatlite.resources.octavia.base import Named, Part, Switchable, check_given, setting

_TARGETS = {"REDIRECT_TO_POOL": "redirect_pool", "REDIRECT_TO_URL": "redirect_url"}
_KEYED = ("HEADER", "COOKIE")
_SUBJECTS = ("HOST_NAME", "PATH", "FILE_TYPE", *_KEYED)
_COMPARISONS = ("REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO")
_MOST_ORDERED = 1000
#: The highest position that Octavia takes, which puts a policy last.
_LAST = 2**31 - 1


class L7Policy(Part):
    """What a listener does with the requests that match all of the policy's rules.

    A template's policies are created in the order of their `position`, and removing that puts a
    policy last. Octavia renumbers policies, so a position is drift only when the stack's policies
    on a listener are out of order.
    """

    collection = api.Policies
    discoverable = True
    attributes_altered_by = {"rules": ()}
    unsupported_fields = {"redirect_http_code": 302}

    class Properties(Named):
        description: str | None = setting("Description shown in the cloud.", blank="")
        listener: str = prop("Its listener.", field="listener_id", refers=api.Listeners)
        action: str = prop("What to do.", choices=("REJECT", *_TARGETS), update=True)
        redirect_pool: str | None = setting(
            "The pool for REDIRECT_TO_POOL.", field="redirect_pool_id", refers=api.Pools
        )
        redirect_url: str | None = setting("The URL for REDIRECT_TO_URL.")
        position: float | None = setting("Its place among the listener's.", min=1, blank=_LAST)

    rules = field_attribute("rules", "list", "Its rules, each as a map with an id.")

    def validate(self) -> None:
        for action, name in _TARGETS.items() if is_known(self.props.action) else ():
            is_needed = self.props.action == action
            check_given(getattr(self.props, name), is_needed, f"the action {action}", name)

    def provides(self) -> Iterable[Hashable]:
        """Return the key of this policy's position, which policies with higher positions wait for."""
        return self._positions()[-1:]

    def needs(self) -> Iterable[Hashable]:
        """Wait for the listener's policies with lower positions, or Octavia would put this one last."""
        return self._positions()[:-1]

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Return the fields to send. The action and its targets are always sent together."""
        together = {"action", *_TARGETS.values()}
        if names is not None and together.intersection(names):
            names = together.union(names)
        return super().fields(names)

    def field_value(self, name: str, value: Any) -> Any:
        return int(value) if name == "position" and value else super().field_value(name, value)

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        if name != "position":
            return super().agrees(name, sent, actual)
        # Octavia renumbers the policies whenever one comes or goes, so only their order counts.
        listener, places = self.record()["listener_id"], []
        for one in [self, *self.peers(L7Policy)] if self.props.position else ():
            with contextlib.suppress(NotFound):
                is_placed = one.physical_id and one.props.position
                if is_placed and one.record()["listener_id"] == listener:
                    places.append((one.props.position, one.record()["position"]))
        return sorted(places) == sorted(places, key=lambda place: place[1])

    def _positions(self) -> list[Hashable]:
        """Return an ordering key for each position from 1 to its own."""
        listener, position = self.props.listener, self.props.position
        if not is_known([listener, position]) or position is None:
            return []
        last = min(int(position), _MOST_ORDERED)
        return [("L7 policy", listener, one) for one in range(1, last + 1)]


class L7Rule(Part):
    """One test that a request must pass for an L7 policy to apply.

    Only the types `HEADER` and `COOKIE` use a `key`.
    """

    collection = api.Rules
    discoverable = True
    listed_in = "rules"

    class Properties(Switchable):
        l7policy: str = prop("Its policy.", field=None, refers=api.Policies)
        type: str = prop("The part of the request to test.", choices=_SUBJECTS, update=True)
        key: str | None = setting("The name of the header or cookie.")
        compare_type: str = prop("How to compare.", choices=_COMPARISONS, update=True)
        value: str = prop("What to compare with.", update=True)
        invert: bool = prop("Whether to match on a failed test.", default=False, update=True)

    def validate(self) -> None:
        if is_known(self.props.type) and self.props.type in _KEYED:
            check_given(self.props.key, True, f"the type {self.props.type}", "key")

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        # Any update clears the key of a type that has no use for one, so a new type needs it again.
        return super().changed_fields(before, changed | {"key"} if "type" in changed else changed)

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        is_unused = name == "key" and self.props.type not in _KEYED
        return is_unused or super().agrees(name, sent, actual)
