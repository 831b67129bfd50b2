"""`ObjectResource`, the base class of resource types that stand for one object in a service's REST API.

It creates the object exactly once, waits for its status, retries changes while it is busy, and
deletes it. The object carries a marker, a unique label by which it is found again after a crash.
"""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, ClassVar

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.marker_strategies import ByFields, InName, Singleton
from heatlite.cloud.rest_collection import RestCollection
from heatlite.plugin.attributes import attribute
from heatlite.plugin.discovery import Found, Inventory, Ref
from heatlite.plugin.drift import Difference
from heatlite.plugin.entries import agrees
from heatlite.plugin.intents import check_undated
from heatlite.plugin.resource import Resource
from heatlite.plugin.retries import is_busy, patiently
from heatlite.scheduler import Task, TaskRunner, Timeout

#: Seconds for which a failed object may keep its status after its delete was accepted.
_DELETE_SHOWS_WITHIN = 30


def field_attribute(
    name: str,
    kind: str | None,
    description: str,
    field: str = "",
    *,
    convert: Callable[[Any], Any] = lambda value: value,
    **options: Any,
) -> Any:
    """Declares an attribute of an `ObjectResource` that is a field of its object, after `convert`.
    `options` are those of `attribute`, but it is `volatile` unless they say otherwise."""

    def read(self: "ObjectResource") -> Any:
        return convert(self.record().get(field or name))

    read.__doc__ = description
    vars(read)["field"] = field or name
    options.setdefault("volatile", True)
    return attribute(name, kind, **options)(read)


class ObjectResource(Resource):
    """The base of types that stand for one object of a `RestCollection`.

    The collection's `marker` and `status` give it crash safety, waits and delete. A subclass adds
    `handle_create`, `handle_update` and the drift of its properties.
    """

    resumable = True
    #: The class of collection in which the object lives.
    collection: ClassVar[type[RestCollection]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "collection" in vars(cls) and "service" not in vars(cls):
            cls.service = getattr(cls.collection, "service", cls.service)

    @property
    def objects(self) -> Any:
        """The instance of `collection` that holds the resource's object."""
        return self.cloud.collection(self.collection)

    def record(self) -> dict[str, Any]:
        """The object as the cloud has it, without a marker. Raises `NotFound`."""
        return dict(self.objects.marker.strip(self.objects.show(self.physical_id)))

    def exists(self) -> bool:
        return bool(_unless_gone(self))

    def change(self, call: Callable[[], Any]) -> Task:
        """Make a changing call, and wait until the cloud has carried it out. All changes pass here.

        A call that is refused because the object is busy is repeated when it no longer is.
        """
        status = self.objects.status
        if not (status and self.physical_id):
            return patiently(call)
        objects, own_id = self.objects, self.physical_id

        def is_changing(record: dict[str, Any] | None) -> bool:
            return (record or {}).get(objects.status_key) in (*status.busy, *status.deleting)

        def wait() -> Task:
            if was_changing := is_changing(objects.get(own_id)):
                yield from objects.until(own_id, lambda record: not is_changing(record))
            return was_changing

        def passing(error: CloudError) -> bool:
            # Some services, such as Cinder, say with 400 that the object is busy.
            return is_busy(error) or (error.status == 400 and is_changing(objects.get(own_id)))

        return patiently(call, passing=passing, wait=wait)

    def put(self, fields: Mapping[str, Any]) -> Task:
        """A task that changes those fields of the object, which keeps its marker."""

        def update() -> None:
            objects, own_id = self.objects, self.physical_id
            is_safe = fields.keys().isdisjoint(objects.marker.fields)
            body = fields if is_safe else objects.marker.keep(objects.show(own_id), fields)
            objects.update(own_id, body)

        if fields:
            self.note_name(fields.get("name"))
            yield from self.change(update)

    def note_name(self, name: str | None) -> None:
        """Record the name that is about to be sent, so that `drift` expects it if it was generated."""
        if name == self.physical_name:
            self.host.notes["generated_name"] = name

    def create_object(self, fields: Mapping[str, Any]) -> Task:
        """A task that makes the object with those fields, exactly once, and waits until it is ready."""
        objects, reply = self.objects, dict[str, Any]()
        strategy, notes = objects.marker, self.host.notes
        if isinstance(strategy, InName) and not fields.get("name"):
            fields = {**fields, "name": self.physical_name}
        self.note_name(fields.get("name"))
        asked = {key: fields[key] for key in strategy.by if key in fields}

        def create(marker: Marker) -> str:
            reply.update(objects.create(strategy.put(fields, marker)))
            self.note_created(reply)
            return str(reply["id"])

        def create_once() -> Task:
            if self.physical_id is None and not any(x["open"] for x in self.host.intents.values()):
                # These notes are committed with the record of the create request, before it is sent.
                if isinstance(strategy, ByFields):
                    notes["namesakes"] = [one["id"] for one in objects.matching(**asked)]
                    notes["project_id"] = fields.get("project_id") or fields.get("tenant_id")
                if asked or isinstance(strategy, ByFields):
                    notes["asked"] = asked
            yield from self.change(lambda: self.once(create))

        # Two identical creates must not overlap, or one could take the other's object for its own.
        is_unmarked = isinstance(strategy, ByFields)
        yield from objects.in_turn(repr(asked), create_once()) if is_unmarked else create_once()
        if "generated_name" in notes and strategy.borrows != "name":
            made = reply or objects.get(self.physical_id) or {}
            if made.get("name", self.physical_name) != self.physical_name:
                # The cloud may alter a name that it is sent, and that is no drift.
                del notes["generated_name"]
        if objects.status and reply.get(objects.status_key) not in objects.status.ready:
            yield from objects.until_ready(self.physical_id)
        if fields.get(strategy.borrows):
            yield from self.put({strategy.borrows: fields[strategy.borrows]})

    def note_created(self, record: Mapping[str, Any]) -> None:
        """Override this to copy parts of a create's reply into `host.data`, to be saved with the id.

        It is not called if the reply was lost.
        """

    def handle_delete(self) -> Task:
        if self.physical_id:
            yield from self.change(lambda: self.objects.delete(self.physical_id))
            if (status := self.objects.status) and status.deleting:
                yield from _until_deleted(
                    self.objects, self.physical_id, {*status.failed, *status.stuck}
                )

    def handle_check(self) -> None:
        record, status = self.record(), self.objects.status
        found = record.get(self.objects.status_key)
        if found not in (*status.ready, *status.busy) if status else found == "ERROR":
            raise self.objects.bad_state(record)

    def handle_retain(self) -> Task:
        """Take heatlite's marker off the object, which stays in the cloud."""
        if self.objects.marker is RestCollection.marker:
            return self._rewrite_description_marker(lambda old: "")
        return self.change(lambda: self.objects.unmark(self.physical_id))

    def handle_mark(self) -> Task:
        """After a move or a take-over, make the object's marker name its new stack and path."""
        place = (self.host.root_stack_name, self.host.path)
        if self.objects.marker is RestCollection.marker:
            return self._rewrite_description_marker(lambda old: Marker(*place, old.attempt).text)
        return self.change(lambda: self.objects.move_marker(self.physical_id, *place))

    def _rewrite_description_marker(self, successor: Callable[[Marker], str]) -> Task:
        """Replace the marker in the description with what `successor` makes of it.

        This goes through `put`, so that a type's override of that applies.
        """
        record = self.objects.show(self.physical_id)
        old = self.objects.marker.read(record)
        if old and successor(old) != record["description"]:
            yield from self.put({"description": successor(old)})

    def find_marked(self, marker: Marker, key: str) -> str | None:
        """Return the id of the object that an unanswered create made, or None.

        An object that cannot carry a marker is recognised by the fields that were "asked" for. It must be
        new, and no other resource's: "namesakes" are the look-alikes that were there before.
        """
        asked = self.host.notes.get("asked")
        if not isinstance(self.objects.marker, ByFields):
            return self.objects.marked(marker, **asked or {})
        is_unique = self.physical_name in (asked or {}).values()
        if asked is None or (self.physical_id and not is_unique):
            # Once the resource has its object, another like it may be anyone's.
            return None
        objects, notes = self.objects, self.host.notes
        # A singleton may have the id of its parent, which another resource holds.
        is_singleton = isinstance(objects.marker, Singleton)
        expected = {"user_id": self.cloud.user_id}
        # What is under a parent may belong to the parent's project.
        if objects.in_project and not (is_singleton or objects.parents):
            expected["project_id"] = notes.get("project_id") or self.cloud.project_id
        for one in objects.matching(**asked):
            is_held = not is_singleton and self.host.find(one["id"])
            is_taken = is_held or one["id"] in notes.get("namesakes", ())
            # A service may ignore a filter or take it for a pattern, and an administrator sees all.
            shown = {k: v for k, v in expected.items() if one.get(k)} | asked
            is_alike = all(agrees(value, one.get(key, value)) for key, value in shown.items())
            is_timely = is_unique or self.may_have_made(marker, one.get("created_at"))
            if is_alike and is_timely and not is_taken and objects.marker.bears(one, marker):
                if not (is_unique or one.get("created_at")):
                    check_undated(self.host, marker, objects.noun, str(one["id"]))
                return str(one["id"])
        return None

    def marked_objects(self) -> Collection | None:
        objects: RestCollection = self.objects
        is_marked = objects.marker.read(objects.marker.put({}, Marker("a", "a", "a")))
        return objects if is_marked and objects.in_project else None

    def is_healthy(self) -> bool:
        if not (record := _unless_gone(self)):
            return False
        status = self.objects.status
        lost = (*status.failed, *status.deleting) if status else ("ERROR",)
        return record.get(self.objects.status_key) not in lost

    def drift(self) -> dict[str, Any]:
        """Return the drift of the status and of a generated name. Subclasses add their properties'."""
        record, status, drift = self.record(), self.objects.status, {}
        found = record.get(self.objects.status_key)
        if status and found in status.deleting:
            raise NotFound(f"{self.objects.noun} {self.physical_id} is being deleted")
        if status and (found in status.failed or found in status.stuck):
            remedy = "it takes a new one, which `heatlite check` and then `apply` will make"
            if found in status.stuck:
                remedy = "it may hold data, so it is left for a person to put right"
            # A saved plan holds this, and the order of a set differs between processes.
            drift["status"] = Difference(found, min(status.ready), obstacle=remedy)
        declared, generated = self.declared().get("name"), self.host.notes.get("generated_name")
        is_generated = declared and declared.update and not self.props.given().get("name")
        if is_generated and generated and record.get("name") != generated:
            drift["name"] = Difference(record.get("name"), generated)
        return drift

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        """Return a `Found` for each of the project's objects in the collection.

        If the collection's path includes a parent, the first property with `refers` names that
        parent.
        """
        if "{}" not in cls.collection.path:
            return [cls.found(inventory, one) for one in inventory.own(cls.collection).values()]
        name, parents = next((k, one.refers) for k, one in cls.declared().items() if one.refers)
        return [
            cls.found(inventory, record, **{name: parent})
            for parent in inventory.own(parents)
            for record in inventory.own(cls.collection, parent).values()
        ]

    @classmethod
    def found(cls, inventory: Inventory, record: dict[str, Any], **parent: str) -> Found:
        """Make the `Found` for one object. `parent` gives the property that names its parent."""
        resource = cls("discovered", cls.Properties(parent), cloud=inventory.cloud)
        resource.host.physical_id, objects = record["id"], resource.objects
        if objects.list_has_details is not False:
            objects.hold([record])
        found = Found(Ref(cls.collection, record["id"]), record.get("name") or "", dict(parent))
        found.marker = objects.marker_on(record)
        found.goes_with = [Ref(cls.declared()[k].refers, value) for k, value in parent.items()]
        status, state = objects.status, record.get(objects.status_key)
        if status and state in (*status.failed, *status.stuck, *status.deleting):
            found.left_out = f"its status is {state}"
        else:
            resource.describe_for_discovery(found, inventory)
        return found

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Fill in `found` with the properties that `heatlite discover` writes for this object.

        `record` costs no call here.
        """

    @attribute("show", "map", volatile=True)
    def show(self) -> Any:
        """The cloud's whole record of the object."""
        return self.record()


def _unless_gone(resource: ObjectResource) -> Any:
    """Read the resource's object. Returns None if the object or its parent is gone."""
    try:
        return resource.physical_id and resource.objects.get(resource.physical_id)
    except NotFound:
        return None


def _until_deleted(objects: Collection, object_id: str, failed: Container[str]) -> Task:
    """Like `until_gone`, but allow for an object that had a `failed` status before its delete."""

    def has_failed(record: dict[str, Any] | None) -> bool:
        return record is not None and record.get(objects.status_key) in failed

    if record := (yield from objects.until(object_id, lambda one: not one or has_failed(one))):
        wait = TaskRunner(objects.until, object_id, lambda one: not has_failed(one))
        try:
            is_there = yield from wait.as_task(timeout=_DELETE_SHOWS_WITHIN)
        except Timeout:
            raise objects.bad_state(record) from None
        if is_there:
            yield from objects.until_gone(object_id, failed)
