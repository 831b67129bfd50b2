"""The wait condition types, which wait until a handle has received enough signals of success."""

import json
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, ClassVar

from heatlite.plugin import (
    CloudError,
    HeatResource,
    InvalidValue,
    Resource,
    Schema,
    Wait,
    attribute,
    prop,
)
from heatlite.resources.signals.handle import SWIFT, Handle
from heatlite.resources.signals.handles import AwsWaitConditionHandle, SwiftSignalHandle
from heatlite.scheduler import Task

_LONGEST_WAIT = 12 * 3600
_NAMES_SHOWN = 5
_SERIAL_NUMBER = re.compile("[0-9]{1,3}")
_HANDLE = "The handle, in the same stack, that receives the signals."
_TIMEOUT = "Seconds to wait."
_COUNT = "How many signals of success to wait for. A repeated id counts once."


class Condition(Resource):
    """The base of the wait condition types. A create or an update waits for the handle's signals."""

    resumable = True
    handle_kind: ClassVar[type[Handle]] = Handle
    handle_noun: ClassVar[str] = "a wait handle"
    handle_property: ClassVar[str] = "handle"

    def needs(self) -> Iterable[Hashable]:
        """Wait for the handle, which a template may name as plain text."""
        return [self.props.handle]

    def validate(self) -> None:
        self._handle()

    def foresee(self) -> Iterator[str]:
        """Refuse a plan in which no signal could arrive, and warn if signals could be lost."""
        handle = self._handle()
        handle.check_reachable()
        if handle.imported_from_heat and self.props.count >= len(handle.tally.data()):
            raise InvalidValue(
                f"this would wait for signals to {handle.host.path}, which still has Heat's URL: "
                "have it replaced, with `heatlite mark-unhealthy`"
            )
        if self._shares_url(handle):
            self._check_lossless(handle)
            yield (
                f"guests signal {handle.name!r} through one URL in Swift, which may keep only one "
                "of two signals that arrive at the same instant"
            )
        elif handle.mailbox.has_first_command and "curl_cli" in handle.attributes():
            yield (
                f"the curl_cli of {handle.name!r} is an earlier release's, which signals only when "
                "given --data-binary: to get the current one, and new servers with it, have the "
                "handle replaced with `heatlite mark-unhealthy`"
            )

    def handle_create(self) -> Task:
        self.host.signal_data.pop("failure", None)
        handle = self._handle()
        handle.check_reachable()
        if self._shares_url(handle):
            self._check_lossless(handle)
        poll = handle.mailbox.is_open or handle.queue() is not None
        yield from self.host.wait(Wait(self._missing, self.props.timeout, poll, self._successes))
        self.handle_wait_again(0)

    def handle_import(self, in_heat: HeatResource) -> None:
        (name,) = self.attribute_names()
        for sender, data in json.loads(in_heat.attribute(name) or "{}").items():
            self._handle().tally.add(f"heat:{sender}", {"id": sender, "data": data})

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self.handle_create()

    def is_healthy(self) -> bool:
        """Whether it was ever complete. After a failed update it can simply wait again."""
        return self.host.created

    def failure_detail(self) -> str | None:
        return self.host.signal_data.get("failure")

    def handle_signal(self, details: Any) -> None:
        """Pass the signal on to the handle."""
        handle = self._handle()
        handle.handle_signal(details)
        handle.host.save()

    def handle_wait_again(self, count: int | None) -> None:
        """Wait for new signals when guests are replaced.

        `count` is None before the replacement, then the number of guests that must signal again, and 0 once
        the wait is over.
        """
        handle = self._handle()
        if count is None:
            handle.collect()
        handle.tally.expect_again(count)
        handle.host.save()

    def signalled_data(self) -> str:
        handle = self._handle()
        handle.collect()
        return json.dumps(handle.tally.data())

    def _handle(self) -> Handle:
        found = self.host.sibling(self.props.handle)
        if not isinstance(found, self.handle_kind):
            what = repr(found.name) if found else "it"
            cause = f"{what} is not {self.handle_noun} in this stack"
            raise InvalidValue(cause, self.handle_property)
        return found

    def _shares_url(self, handle: Handle) -> bool:
        """Whether several signals must come through one URL in Swift."""
        is_url = isinstance(handle, AwsWaitConditionHandle) and handle.route == SWIFT
        return is_url and self.props.count > 1

    def _check_lossless(self, handle: Handle) -> None:
        """Raise if signals to the handle's one URL in Swift would overwrite each other."""
        if self.props.count > 1 and not handle.mailbox.keeps_every_write:
            raise InvalidValue(
                f"signals to {handle.name!r} would overwrite each other, since they share one URL "
                "and this cloud's object store keeps no versions. Give each guest a handle and a "
                "wait condition of its own, or use the curl_cli of an OS::Heat::WaitConditionHandle"
            )

    def _missing(self) -> str | None:
        """Describe the signals that are still awaited, or return None if there are enough.

        Raises `InvalidValue` if a signal has reported failure.
        """
        handle = self._handle()
        try:
            handle.collect()
            # Only a signal shows whether guests use a handle's URL or its `curl_cli`.
            if handle.mailbox.is_url_used and handle.tally.lacking(self.props.count):
                self._check_lossless(handle)
        except CloudError as error:
            # An outage of Swift or Zaqar must not end a wait that has hours left.
            if not error.transient:
                raise
        tally = handle.tally
        attempt = self.recall("attempt", 0)
        if failures := tally.take_failures(f"{self.host.unique_id}.{attempt}"):
            reasons = (f"{one['id']}: {one['reason'] or 'no reason given'}" for one in failures)
            self.host.signal_data["failure"] = "; ".join(reasons)
            handle.host.save()
            self.remember("attempt", attempt + 1)
            raise InvalidValue(f"a signal to {handle.host.path} reported failure")
        if not (lacking := tally.lacking(self.props.count)):
            return None
        answered = tally.answered()
        text = f"{lacking} of {self.props.count} signals" if self.props.count > 1 else "a signal"
        text += f" to {handle.host.path}"
        guests = self.host.guests()
        if silent := [guest for guest in guests if guest not in answered]:
            text += f" from {_listed(silent)}"
        # A guest chooses its id, and this text is stored in clear.
        named = [one for one in answered if one in guests or _SERIAL_NUMBER.fullmatch(one)]
        if named:
            text += f"; answered: {_listed(named, len(answered))}"
        if rejected := list(tally.rejected.values()):
            text += f"; {len(rejected)} did not count: {rejected[-1]}"
        return text

    def _successes(self) -> Iterator[tuple[Resource, Any]]:
        """Yield the signals with which simulated guests would complete the wait."""
        handle = self._handle()
        for _ in range(handle.tally.lacking(self.props.count)):
            yield handle, handle.success()


class WaitCondition(Condition):
    """Waits until its handle has had `count` signals of success.

    A signal of failure fails the wait at once, or the next wait if none is running. It fails no
    later wait. The failure's `reason` appears in the status of the resource and of the stack, but
    not in events. A wait that is continued after an interruption keeps its signals, and has its
    whole timeout again.
    """

    class Properties(Schema):
        handle: str = prop(_HANDLE)
        timeout: float = prop(_TIMEOUT, min=1, max=_LONGEST_WAIT)
        count: int = prop(_COUNT, default=1, min=1, update=True)

    @attribute("data", "string", volatile=True)
    def data(self) -> str:
        """JSON that maps the id of each signal to its data."""
        return self.signalled_data()


class AwsWaitCondition(Condition):
    """Waits until its handle has had `Count` signals of success.

    It behaves like an `OS::Heat::WaitCondition`, but takes only an AWS handle or an
    `OS::Heat::UpdateWaitConditionHandle`.
    """

    handle_kind = AwsWaitConditionHandle
    handle_noun = "an AWS::CloudFormation::WaitConditionHandle"
    handle_property = "Handle"

    class Properties(Schema):
        handle: str = prop(_HANDLE, name="Handle")
        timeout: int = prop(_TIMEOUT, name="Timeout", min=1, max=_LONGEST_WAIT)
        count: int = prop(_COUNT, name="Count", default=1, min=1, update=True)

    @attribute("Data", "string", volatile=True)
    def data(self) -> str:
        """JSON that maps the id of each signal to its data."""
        return self.signalled_data()


class SwiftSignal(WaitCondition):
    """Waits until its `OS::Heat::SwiftSignalHandle` has had `count` signals of success."""

    handle_kind = SwiftSignalHandle
    handle_noun = "an OS::Heat::SwiftSignalHandle"

    class Properties(WaitCondition.Properties):
        count: int = prop(_COUNT, default=1, min=1, max=1000)


def _listed(names: list[str], total: int = 0) -> str:
    """Join the first few names, and say how many more there are of `total`."""
    shown = names[:_NAMES_SHOWN]
    more = max(total, len(names)) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")
