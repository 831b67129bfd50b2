"""A mixin for resources that must be deleted before their replacement can be created.

A replacement is normally created first. That fails if it needs something that only one object can
have, such as a subnet's range. The engine then calls `handle_release` on the old resource, which
deletes its object, and after a rollback `handle_reclaim`, which creates it again.
"""

import abc
import contextlib

from heatlite.plugin import Conflict, NotFound, Resource
from heatlite.resources.neutron.base import in_use_by
from heatlite.scheduler import Task


class DeleteBeforeReplace(Resource, abc.ABC):
    """An object that is deleted before its replacement is made. A rollback makes it again."""

    @abc.abstractmethod
    def exists(self) -> bool:
        """Whether the object that has `physical_id` is still in the cloud."""

    @abc.abstractmethod
    def handle_create(self) -> Task: ...

    @abc.abstractmethod
    def handle_delete(self) -> Task: ...

    def release_refusal(self) -> str | None:
        """Return why the existing object must not be deleted early, or None if it may be."""
        if self.host.retained:
            return f"{self.physical_id} is to be retained, so it cannot be deleted before its replacement"
        return None

    def blockers(self) -> list[str]:
        """Describe each object because of which the cloud is sure to refuse the delete."""
        return []

    def deleted_by_release(self, contested: set[str]) -> bool:
        return True

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Return why the object cannot be deleted early, for the plan to refuse that, or None."""
        if not (self.physical_id and self.deleted_by_release(contested) and self.exists()):
            return None
        refusal = self.release_refusal()
        if not refusal and (blockers := self.blockers()):
            return f"{self.physical_id} cannot be deleted before its replacement: it is {in_use_by(blockers)}"
        return refusal

    def handle_release(self, contested: set[str]) -> Task:
        """Delete the object, so that its replacement can have what is `contested`."""
        if self.physical_id and self.exists():
            self.remember("released", True)
            try:
                with contextlib.suppress(NotFound):
                    yield from self.handle_delete()
            except Conflict as conflict:
                message = f"cannot be deleted before its replacement: {conflict}"
                raise Conflict(message, conflict.status, conflict.request_id) from conflict
        self.forget_released()

    def handle_reclaim(self) -> Task:
        """Create the object again, under a new id."""
        if self.physical_id and not self.exists():
            self.forget_released()
        yield from self.handle_create()
        self.remember("released", False)

    def recreate_if_released(self) -> Task:
        """Make the object again if it was released.

        Call this at the start of an update, which the engine runs before a reclaim.
        """
        if self.recall("released"):
            yield from self.handle_reclaim()

    def forget_released(self) -> None:
        """Forget the deleted object, so that a later create starts afresh.

        That includes "vacant", in which subclasses without a marker record that no such object
        existed before.
        """
        self.host.data.pop("vacant", None)
        self.host.data["released"] = True
        self.host.physical_id = None
        self.forget()
