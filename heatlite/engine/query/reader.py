"""The engine's interface for commands that only read the store, such as `list`, `show` and `events`.

The full interface, `Stacks`, extends it. This part imports little, so those commands start quickly.
"""

from typing import TYPE_CHECKING

from heatlite.engine.query.details import (
    EventLog,
    ResourceSummary,
    SnapshotSummary,
    StackDetails,
    StackSummary,
)
from heatlite.engine.query.views import Views
from heatlite.scheduler.sharing import yielding
from heatlite.store.records import Event

if TYPE_CHECKING:
    from heatlite.store.store import Store


class StackReader:
    """Shows the stacks of one store. It needs no cloud, plugin or template."""

    def __init__(self, store: "Store") -> None:
        self._store, self._views = store, Views(store)

    def summaries(self) -> list[StackSummary]:
        """List the stacks."""
        return [StackSummary.of(view) for view in self._views.each_stack()]

    def show(self, name: str) -> StackDetails:
        """Show a stack, with its outputs as they were last stored."""
        return StackDetails.of(self._views.stack(name))

    def resources(self, name: str) -> list[ResourceSummary]:
        """List a stack's resources, nested ones too."""
        return [ResourceSummary.of(*pair) for pair in yielding(self._views.resources(name).items())]

    def events(self, name: str, after: int | None = None) -> list[Event]:
        """List a stack's events, or those that follow the one with the id `after`."""
        return self._views.events(name, after)

    def timeline(self, name: str) -> EventLog:
        """Give the events of a stack, or of the last deleted one with its name."""
        return EventLog(*self._views.history(name))

    def snapshots(self, name: str) -> list[SnapshotSummary]:
        """List a stack's snapshots."""
        found = self._views.snapshots(name)
        return [SnapshotSummary(s.id, s.name, s.state, s.reason, s.created_at) for s in found]
