"""`Resource`, the base class of every resource type, and so the interface that plugin authors implement.

A type declares its `Properties` and attributes, and has a handler for each action. An action is
`handle_<action>`, which starts the work and returns a cookie, and then
`check_<action>_complete(cookie)` until that is true. A handler may instead be a generator task.
Cookies are never stored: after a crash the handler runs again, so it observes before it acts.

Three terms recur. The *host* is the resource's link to the engine and to its stored state. A
*marker* is a unique label that a create request puts on its object, by which the object is found
after a crash. A *claim* is something that only one resource can hold at a time, such as a name or a
port.
"""

import contextlib
import enum
import functools
import inspect
import json
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, ClassVar

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import CloudError, Conflict, NotFound
from heatlite.cloud.marker import Marker
from heatlite.errors import HeatliteError, nearest
from heatlite.plugin import intents
from heatlite.plugin.actions import act, handle, unless_gone
from heatlite.plugin.attributes import Attribute, attribute, declared_attributes
from heatlite.plugin.discovery import Found, Inventory
from heatlite.plugin.host import Host, Kind
from heatlite.plugin.references import (
    Reference,
    forget_names,
    known_ids,
    normalise_references,
    references,
)
from heatlite.plugin.retries import patiently
from heatlite.plugin.standalone import MemoryHost
from heatlite.scheduler import Task
from heatlite.template.faults import InvalidValue, Location, NoSuchAttribute
from heatlite.template.properties import CheckedProperties
from heatlite.template.schema import Property, Schema
from heatlite.template.values import is_known, same, select

#: `(PARTS_OF, NAME_OR_ID)` is the key in `needs` and `provides` for the resources without which that
#: object is of no use, such as a network's subnets.
PARTS_OF = "parts of"
#: In `host.notes`: the entries that an unfinished update has sent.
SENT_ENTRIES = "sent_entries"
#: In `host.notes`: the properties that only a create can set, and that a take-over did not give.
UNREAD = "unread"
_ACTIONS = (
    *("create", "update", "delete", "suspend", "resume", "check", "retain", "adopt", "import"),
    *("backup", "restore", "undo_restore", "mark", "release", "reclaim", "signal", "metadata"),
    *("wait_again", "reload"),
)


class Impact(enum.IntEnum):
    """What a change costs the user: nothing, an interruption of service, or the loss of data."""

    NONE = 0
    INTERRUPTS = 1
    ERASES = 2


class Resource:
    """The base of every resource type.

    `properties` are as in a template, and invalid ones raise `InvalidValue`. Outside a stack, a
    resource lives in `cloud`, and its properties can name the resources in `siblings`.
    """

    Properties: ClassVar[type[Schema]] = Schema
    UpdatePolicy: ClassVar[type[Schema]] = Schema
    #: The official type of the service that the resource lives in, such as "compute".
    service: ClassVar[str | None] = None
    #: The alias of the Neutron extension that the resource needs, such as "router".
    extension: ClassVar[str | None] = None
    #: Every handler may safely run again after a crash. Otherwise the resource is replaced.
    resumable: ClassVar[bool] = False
    #: What deleting or replacing the resource costs.
    loss: ClassVar[Impact] = Impact.NONE
    #: Every change of the stack's template or parameters replaces the resource.
    replaced_on_every_update: ClassVar[bool] = False
    #: The type of its snapshots: a resource with the one property `source`, this one's id.
    Snapshot: ClassVar["type[Resource] | None"] = None
    #: `heatlite discover` writes resources of this type, for the objects that `discover` gives.
    #: A subclass does not inherit this.
    discoverable: ClassVar[bool] = False
    #: A take-over may name further objects as `parts`. Their ids are then in `recall("parts")`.
    takes_parts: ClassVar[bool] = False
    #: During an update: the names from `drift` to repair, what others added included.
    repairing: frozenset[str] = frozenset()

    def __init_subclass__(cls, **options: Any) -> None:
        """Refuse a misspelt handler, which would never run while its action seemed to succeed."""
        super().__init_subclass__(**options)
        for method in (name for name, member in vars(cls).items() if inspect.isfunction(member)):
            found = re.fullmatch(r"handle_(\w+)|check_(\w+)_complete", method)
            if found and (action := found[1] or found[2]) not in _ACTIONS:
                hint = nearest(action, _ACTIONS)
                raise TypeError(f"{cls.__name__}.{method}: there is no action {action!r}{hint}")

    def __init__(
        self,
        name: str,
        properties: Mapping[str, Any] | Schema | None = None,
        *,
        cloud: Cloud | None = None,
        siblings: Iterable["Resource"] = (),
        host: "Host[Resource] | None" = None,
    ) -> None:
        if host is None:
            host = MemoryHost(name, type(self).__name__, siblings=list(siblings))
            host.cloud = cloud or host.cloud
        self.name = name
        self.host: Host[Resource] = host
        self.props: Any = _checked(self, properties)
        if not isinstance(properties, Schema):
            self.validate()

    # What handlers use

    @property
    def cloud(self) -> Cloud:
        return self.host.cloud

    @property
    def physical_id(self) -> Any:
        """The id of the cloud object, or None. Setting it stores it."""
        return self.host.physical_id

    @physical_id.setter
    def physical_id(self, value: str | None) -> None:
        self.host.physical_id = None if value is None else intents.checked_id(value)
        self.host.save()

    @property
    def physical_name(self) -> str:
        """A name for the cloud object: unique, stable, and short enough for a host name."""
        label = f"{self.host.root_stack_name}-{'-'.join(self.host.address).replace('.', '-')}"
        if len(label) > 40:
            label = f"{label[:14].rstrip('-')}-{label[-25:].lstrip('-')}"
        return f"{label}-{self.host.unique_id[:12]}"

    def recall(self, key: str, default: Any = None) -> Any:
        """Return a value that `remember` has stored, or `default`."""
        return self.host.data.get(key, self.host.secret_data.get(key, default))

    def remember(self, key: str, value: Any, *, secret: bool = False) -> None:
        """Store JSON data. A `secret` is encrypted and masked. Keep what `handle_delete` needs
        here, in clear: if the store's key is lost, so are the properties."""
        try:
            json.dumps(value)
        except (TypeError, ValueError) as error:
            raise HeatliteError(f"cannot remember {key!r}: {error}") from None
        (self.host.secret_data if secret else self.host.data)[key] = value
        self.host.save()

    def once(self, create: Callable[[Marker], str], key: str = intents.MAIN) -> str:
        """Create a cloud object exactly once, even across a crash, and return its id.

        `create(marker)` makes one request, which puts the marker on the object for `find_marked`.
        It is not called if an earlier attempt succeeded. The id becomes `physical_id`, unless the
        object is an additional one with a `key` of its own.
        """
        return intents.once(self.host, key, create, self.find_marked)

    def may_have_made(self, marker: Marker, created_at: str | None = None) -> bool:
        """For a `find_marked` that goes by an object's fields: whether the request with `marker`
        can have made it. If not, somebody else has made a look-alike since.

        `created_at` is the object's date in ISO 8601, if it has one.
        """
        return intents.may_have_made(self.host, marker, created_at)

    def made(self) -> dict[str, str]:
        """The ids of the additional objects that `once` has made, by key."""
        found = {key: intent["id"] for key, intent in self.host.intents.items() if intent["id"]}
        found.pop(intents.MAIN, None)
        return found

    def forget(self, key: str = intents.MAIN) -> None:
        """Note that the object which `once` made under `key` is no longer this resource's."""
        self.host.intents.pop(key, None)
        self.host.save()

    def peers(self, kind: type[Kind]) -> list[Kind]:
        """The other resources of that class under the root stack, with which this one may share
        something in the cloud."""
        found: Iterable[Any] = self.host.resources_in_tree(kind)
        return [one for one in found if one.host.unique_id != self.host.unique_id]

    # What a type may define, besides its handlers

    def find_marked(self, marker: Marker, key: str) -> str | None:
        """The id of the object that carries `marker`. Needed by any type that calls `once`."""
        raise HeatliteError(f"{type(self).__name__} calls once() but has no find_marked()")

    def marked_objects(self) -> Collection | None:
        """Return the collection in which the object keeps its marker for life, or None."""
        return None

    def find_unmarked(self) -> str | None:
        """For a type without `marked_objects`: return the id of an existing object that this
        resource would duplicate, or None."""
        return None

    def validate(self) -> None:
        """Raise `InvalidValue` for properties that do not go together. Makes no cloud call."""

    def foresee(self) -> Iterable[str]:
        """Return warnings for a plan that would create or change the resource.

        Unlike `validate`, this may ask the cloud and `host.signal_url`. Raise `InvalidValue` to
        refuse the plan before anything is built.
        """
        return ()

    def needs(self) -> Iterable[Hashable]:
        """Return the keys of what must be built first, as an implicit `depends_on`.

        The resource waits for every resource that `provides` one of the keys, across nested stacks
        too. Here and in `provides`, a property that refers to a resource holds its name or its id.
        """
        found = references(self.declared(), self.props.given())
        users = (one for one in found if not one.declared.completes)
        return [(PARTS_OF, one.value) for one in users if _has_parts(one.declared)]

    def order_obstacle(self, needed: "Resource") -> str | None:
        """Return what goes wrong, and the remedy, if this is built before a resource that it `needs`.

        That happens if it is passed to the nested stack that holds `needed`. The plan is then
        refused, and otherwise only warns.
        """
        return None

    def provides(self) -> Iterable[Hashable]:
        """Return the keys that other resources' `needs` may name.

        Every resource provides its own name.
        """
        found = references(self.declared(), self.props.given())
        return [(PARTS_OF, one.value) for one in found if one.declared.completes]

    def claims(self) -> Iterable[str]:
        """Return keys for what only one resource can hold at a time, such as "port:ID".

        Before a resource is built, earlier holders are asked to release what it claims. Makes no
        cloud call.
        """
        return ()

    def shares_claim(self, claim: str) -> bool:
        """Whether other resources of the template may make that claim too. If not, a plan in which
        two make it is refused. It may ask the cloud."""
        return False

    def deleted_by_release(self, contested: set[str]) -> bool:
        """Whether `handle_release` gives up those claims by deleting the object."""
        return False

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Why those claims cannot be given up, or None. It may ask the cloud.

        An obstacle refuses the plan. One that comes up later fails the release before its handler runs.
        """
        return None

    def also_deletes(self, given_up: set[str]) -> Iterable[str]:
        """The ids of other objects that the cloud deletes with this one, once the resource has
        released the claims `given_up`. Makes no cloud call."""
        return ()

    def lifetime_dependencies(self) -> Iterable[str]:
        """The ids of the objects that this one cannot exist without, such as a subnet's network.
        If this one is retained, so are they. Makes no cloud call."""
        found = references(self.declared(), self.props.as_dict())
        return known_ids(self, [one.value for one in found if one.declared.lifetime_dependency])

    def joins(self) -> tuple[str, str] | None:
        """For a link such as an attachment, return the ids of its holder and of the object held.

        The link ends when the holder is deleted. So when a stack is deleted with all three, the
        holder goes first.
        """
        return None

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether going from `props` to `after` takes a new resource, although every one of the
        `changed` properties is updatable. Makes no cloud call."""
        return False

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        """Return the cost of updating in place. Raises `InvalidValue` if the update is impossible.

        Give that `kind="grown"` for a size that cannot shrink. A rollback then stores the smaller
        size, and leaves it to `drift` to report the object's."""
        return Impact.NONE

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        """Whether an update in place of the `changed` properties, if any, can alter that attribute.
        If not, a plan goes on with its present value. Makes no cloud call."""
        return True

    def is_healthy(self) -> bool:
        """After a failed action: whether the object works after all, and so need not be replaced."""
        return False

    def failure_detail(self) -> str | None:
        """After a failed action: what a guest said of the cause. It may hold a secret, so it is
        masked and shown after the reason, but never stored in a reason or an event, which are not
        encrypted. Makes no cloud call."""
        return None

    def drift(self) -> dict[str, Any]:
        """For each property that the cloud object no longer matches, its actual value or a
        `Difference`. A state that is no property, such as "status", may be reported too. Raises
        `NotFound` if the object is gone."""
        return {}

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        """For a `discoverable` type: the project's objects of this type. It only reads."""
        return ()

    def quota_use(self) -> dict[str, int]:
        """Return how much of each of its service's quotas the resource uses, by quota name."""
        return {}

    def reference(self) -> Any:
        """The value of `get_resource` and `Ref`."""
        return self.physical_id or self.name

    @attribute("show", "map", volatile=True)
    def show(self) -> Any:
        """The cloud's whole record of the object."""
        return None

    # Properties

    @classmethod
    def declared(cls) -> dict[str, Property]:
        """The type's properties, by their names in templates."""
        return cls.Properties.declared()

    @classmethod
    @functools.cache
    def has_implicit_dependencies(cls) -> bool:
        """Whether `needs` or `provides` can ever give a key."""
        is_own = cls.needs is not Resource.needs or cls.provides is not Resource.provides
        return is_own or any(map(_has_parts, cls.declared().values()))

    @classmethod
    def may_provide(cls) -> bool:
        """Whether `provides` can ever give a key."""
        return cls.provides is not Resource.provides or any(
            map(_completes, cls.declared().values())
        )

    def normalised_props(self, after: Schema) -> Schema:
        """Return the present properties, rewritten wherever `after` says the same thing differently.

        A name or id is written as `after` writes the same object, so that this counts as no change.
        The cloud is asked only where the two differ. If the object was taken over, a property that
        the template did not give then takes the value from `after`, provided that the object has it
        already or it is a secret.
        """
        own = self.props.as_dict()
        normalised = normalise_references(self, self.declared(), own, after.as_dict(), self._in_use)
        for name in (after.given().keys() - self.props.given()) & {
            *self.host.notes.get(UNREAD, ())
        }:
            value = after.as_dict()[name]
            with contextlib.suppress(NotFound):
                if self.declared()[name].secret or (
                    is_known(value) and self._has_already(name, value)
                ):
                    normalised = normalised | {name: value}
        return self.props if normalised is own else self.Properties(normalised)

    def _has_already(self, name: str, value: Any) -> bool:
        """Return whether the cloud object has that value for a property, if the type can tell."""
        return False

    def _in_use(self, reference: Reference) -> str | None:
        """The id that the cloud object holds for that reference, if the type can tell."""
        return None

    # Attributes

    @classmethod
    def attributes(cls) -> dict[str, Attribute]:
        kind: type = cls
        return declared_attributes(kind)

    def attribute(self, name: str, *path: Any) -> Any:
        """An attribute, or a part of it. Override this for names that are not declared."""
        declared = self.attributes().get(name)
        if declared is None:
            known = nearest(name, self.attribute_names())
            # Heat's validation, too, checks only the names of types that declare them all.
            error = NoSuchAttribute if type(self).attribute is Resource.attribute else InvalidValue
            raise error(f"resource {self.name!r} has no attribute {name!r}{known}")
        method = getattr(self, declared.method)
        return method(*path) if declared.takes_path else select(method(), path)

    def attribute_names(self) -> list[str]:
        """Return the attributes that `get_attr` gives when it names none."""
        return [name for name in self.attributes() if name != "show"]

    # The actions. Each is a task, and fails with a `ResourceFailure`.

    def create(self) -> Task:
        def create() -> Task:
            yield from handle(self, "create")
            yield from _delete_duplicates(self)

        return act(self.host, "CREATE", create)

    def update(
        self,
        properties: Mapping[str, Any] | Schema,
        retry: Iterable[str] = (),
        repair: Iterable[str] = (),
    ) -> Task:
        """Run `handle_update(before, changed)`, with `props` already new.

        `changed` holds property names as templates spell them. It includes those in `retry`, whose
        state in the cloud is uncertain, and those in `repair`, which `drift` reported.
        """

        def update() -> Task:
            before, self.props = self.props, _checked(self, properties)
            self.repairing = frozenset(repair)
            changed = changed_properties(before, self.props) | set(retry) | self.repairing
            forget_names(self, before.as_dict(), self.props.as_dict())
            yield from _delete_duplicates(self)
            yield from handle(self, "update", before, changed)
            self.host.notes.pop(SENT_ENTRIES, None)

        return act(self.host, "UPDATE", update)

    def delete(self) -> Task:
        """Run `handle_delete`, unless an unfinished create made nothing. `NotFound` counts as done."""

        def delete() -> Task:
            yield from _delete_duplicates(self)
            if self.host.created or self.physical_id or self.made() or self.host.data:
                yield from unless_gone(handle(self, "delete"))

        return act(self.host, "DELETE", delete)

    def retain(self) -> Task:
        """Leave the object in the cloud, and run `handle_retain` to take its markers off."""

        def retain() -> Task:
            yield from _delete_duplicates(self)
            if self.physical_id:
                yield from unless_gone(handle(self, "retain"))

        return act(self.host, "DELETE", retain)

    def signal(self, details: Any = None) -> Task:
        """Run `handle_signal(details)`, which raises `InvalidValue` to reject the signal.

        A handler that is a plain method only records the signal in `host.signal_data`. It runs at
        once, whatever else is going on. A handler that is a generator task may change the stack
        through `host.sibling`. It waits for any apply or delete to end, may run beside the handlers
        of other signals, and is followed by a refresh of metadata and outputs.

        After a crash in the handler, the signal is delivered again with the same `host.signal_id`.
        """
        return act(self.host, "SIGNAL", lambda: handle(self, "signal", details))

    def perform(self, action: str, *arguments: Any) -> Task:
        """Any other action, if the type has a handler for it:

        - `suspend`, `resume`, and `check`, which raises if the object is not healthy;
        - `adopt`: `physical_id` was given; verify it and remember what `create` would have;
        - `import(in_heat)`: before `adopt`, or a nested stack's create: remember what only Heat knows;
        - `backup`: before a delete with the policy Snapshot; what `once` makes as "backup" is kept;
        - `restore(snapshot_id)`: go back to a `Snapshot`; `undo_restore`: one that was begun will
          not be finished, so put back what it changed in passing, such as attachments;
        - `mark`: the resource has moved or was taken over, so make the markers that its objects
          bear, if any, name `host.root_stack_name` and `host.path`;
        - `release(contested)`: give up those of its `claims` to a successor, so thoroughly that
          deleting this resource leaves them alone; `reclaim`: take back all that `props` ask for;
        - `metadata`: a signal has changed what `host.metadata` refers to;
        - `wait_again(count)`: for a wait condition, None before its guests are replaced, and then
          the number that were, whose signals its next update, or its successor, waits for;
        - `reload(members)`: for a load balancer, the references of all its groups' members.
        """

        def perform() -> Task:
            yield from _delete_duplicates(self)
            if action == "release":
                # What is in the way may be about to go, in another step of the operation.
                yield from patiently(lambda: _refuse_if_blocked(self, *arguments))
            task = handle(self, action, *arguments)
            yield from _if_allowed(self, task) if action == "mark" else task

        return act(self.host, action.upper(), perform)

    @classmethod
    def handles(cls, action: str) -> bool:
        """Return whether the type has a handler for that action."""
        return hasattr(cls, f"handle_{action}")


def _delete_duplicates(resource: Resource) -> Task:
    """Delete the duplicates that a create request made after it had been given up for lost."""
    for key, duplicate_id in intents.sweep(resource.host, resource.find_marked):
        host = MemoryHost[Resource](resource.host.path, resource.host.type_name, resource.cloud)
        host.intents[key] = {"id": duplicate_id, "open": []}
        host.physical_id = duplicate_id if key == intents.MAIN else None
        duplicate = type(resource)(resource.name, resource.props, host=host)
        yield from unless_gone(handle(duplicate, "delete"))


def _refuse_if_blocked(resource: Resource, contested: set[str]) -> None:
    if obstacle := resource.release_obstacle(contested):
        raise Conflict(obstacle, 409)


def _if_allowed(resource: Resource, marking: Task) -> Task:
    """Change a marker, and only warn if the cloud refuses: markers just help recover a lost store."""
    try:
        if resource.physical_id:
            yield from unless_gone(marking)
    except CloudError as error:
        if error.transient:
            raise
        resource.host.report(f"warning: its marker still names its former place: {error}")


def _has_parts(declared: Property) -> bool:
    """Whether the property, or one inside it, refers to objects with parts, as a network's subnets."""
    if schema := (declared.items or declared).schema:
        return any(map(_has_parts, schema.declared().values()))
    return declared.completes or getattr(declared.refers, "has_parts", False)


def _completes(declared: Property) -> bool:
    """Whether the property, or one inside it, refers to an object that this resource is a part of."""
    if schema := (declared.items or declared).schema:
        return any(map(_completes, schema.declared().values()))
    return declared.completes


def _checked(resource: Resource, properties: Mapping[str, Any] | Schema | None) -> Schema:
    if isinstance(properties, Schema):
        return properties
    given = dict(properties or {})
    checked = CheckedProperties(resource.Properties, given, lambda *path: Location(resource.name))
    if causes := [fault.cause for fault in checked.faults if not fault.warning]:
        raise InvalidValue("; ".join(causes))
    return resource.Properties(checked.values)


def changed_properties(before: Schema, after: Schema) -> set[str]:
    if type(before) is type(after) and same(before.given(), after.given()):
        return set()
    old, new = before.as_dict(), after.as_dict()
    return {name for name in old.keys() | new.keys() if not same(old.get(name), new.get(name))}
