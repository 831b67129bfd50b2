"""The base of types whose object has to go before a replacement of the same name can be made."""

from heatlite.plugin import RestResource, is_known
from heatlite.scheduler import Task


class Exclusive(RestResource):
    """A resource whose `name` is unique and cannot be changed.

    It is deleted before a replacement of that name is made, and a rollback makes it again.
    """

    def claims(self) -> list[str]:
        name = self.props.name
        return [f"{self.collection.noun} {name}"] if is_known(name) and name else []

    def deleted_by_release(self, contested: set[str]) -> bool:
        return True

    def handle_release(self, contested: set[str]) -> Task:
        yield from self.handle_delete()
        self.host.physical_id = None
        self.forget()

    def handle_reclaim(self) -> Task:
        return self.handle_create()
