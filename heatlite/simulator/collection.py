"""`Collection`, which gives one kind of simulated object its create, list, show, update and delete routes.

Each service has a subclass for what its kinds have in common, and an instance for each kind, such
as ports. The instance declares the fields, and hooks that validate a change or refuse a delete. An
object is stored as a `Document`, which is a plain dict.
"""

import copy
from collections.abc import Callable, Container, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

from heatlite.simulator.api import Api, Refusal, Request, checked, strict
from heatlite.simulator.state import CloudState, Document, change, public, step, timestamp, updated

#: In place of a default: a create must give the field, or the field is stored only if it is given.
REQUIRED, UNSET = object(), object()
#: Every collection, by the kind of its objects.
COLLECTIONS: dict[str, "Collection"] = {}
Filters = dict[str, list[Any]]
#: A map by field name. A key is one name, or a tuple of names that all have the same value.
ByField = dict[Any, Any]
#: For each table of fields: whether a create may set them, and whether an update may.
_ACCESS = {
    "fields": (True, True),
    "create_only": (True, False),
    "update_only": (False, True),
    "read_only": (False, False),
}
_NOT_FILTERS = {"limit", "marker", "fields", "sort", "sort_key", "sort_dir", "page_reverse"}


class Field(NamedTuple):
    """A field's default, and whether a create and an update may set the field."""

    default: Any
    on_create: bool
    on_update: bool


class Work(NamedTuple):
    """How a slow create, update or delete shows: its statuses, and the field of `Timings` for its time."""

    busy: str
    done: str
    failed: str
    timing: str


class Unique(NamedTuple):
    """A uniqueness constraint: no two objects may have the same values in all of `fields`.

    `fields` has names with spaces between them. The constraint does not apply if the first field is
    null. The message may use the fields, as in "{name}".
    """

    fields: str
    message: str
    error_name: str | None = None


def _one_by_one(table: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the table with a key of its own for each name in a tuple of names."""
    return {
        name: value
        for names, value in table.items()
        for name in (names if isinstance(names, tuple) else [names])
    }


def _nothing(*arguments: Any) -> Any:
    return {}


@dataclass(eq=False)
class Collection:
    """One kind of object in a simulated service, such as Neutron's ports, with its REST routes.

    Making an instance declares the routes. `fields`, `create_only`, `update_only` and `read_only`
    map field names to defaults, and a key may be a tuple of fields that share a default. A
    request with any other field is refused.
    """

    api: ClassVar[Api]
    #: The fields that every collection of the service has, under "fields", "create_only" and so on.
    common: ClassVar[dict[str, ByField]] = {}
    #: The field that holds the project.
    owner: ClassVar[str] = ""
    newest_first: ClassVar[bool] = False

    kind: str
    noun: str
    _: KW_ONLY
    #: By default "/<kind>". `{pools}` is the id of a parent.
    path: str = ""
    #: The keys that wrap one object and a list in a body, or None for no key. By default they
    #: follow from `kind`.
    key: str | None = ""
    plural: str | None = ""
    is_paged: bool = True
    #: The names of the methods below that get a route, with spaces between them.
    routes: str = "index post show put destroy"
    update_method: str = "PUT"
    #: Whether an update takes a whole object, and resets what it leaves out.
    replaces: bool = False
    #: The statuses of the replies to a create and a delete.
    created: int = 201
    deleted: int = 204
    missing: str = "%s {} could not be found."
    #: Whether an object is hidden from other projects, and the quota that it counts against.
    private: bool = False
    quota: str = ""

    fields: ByField = field(default_factory=dict)
    create_only: ByField = field(default_factory=dict)
    update_only: ByField = field(default_factory=dict)
    read_only: ByField = field(default_factory=dict)
    #: The fields that no reply has, and those of the short list, if there is a `/detail` too. Each
    #: is a text of names with spaces between them.
    hidden_fields: str = ""
    summary_fields: str = ""
    #: How `created_at` and `updated_at` end, if it has them.
    dates: str | None = None
    #: Three maps by field name. `versions`: the microversions that have the field (or "field.key").
    #: `nested`: the keys that the field's maps may hold. `aliases`: the field that this name stands
    #: for.
    versions: Mapping[Any, Container[int]] = field(default_factory=dict)
    nested: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    #: What a body may hold beside `key`. None for anything.
    beside: str | None = ""
    #: Whether the service takes any field in this request.
    lenient: Callable[[Request], bool] = _nothing
    #: By field, the kind that it must name. An object is deleted with the first parent that it names.
    refers: Mapping[str, str] = field(default_factory=dict)
    parents: Mapping[str, str] = field(default_factory=dict)
    unique: Unique | None = None
    #: By "create", "update" or "delete". What is not here happens at once.
    work: Mapping[str, Work] = field(default_factory=dict)
    status_key: str = "status"

    #: Takes the place of `create` for a request.
    make: Callable[[CloudState, Request, Document], Document] | None = None
    #: Validates and completes an object after a create or an update. It is also given the object as
    #: it was before, which is empty for a new one.
    validate: Callable[[CloudState, Document, Document], Any] = _nothing
    #: `before_delete` runs before a delete and may refuse it. `after_delete` runs when the object is removed.
    before_delete: Callable[[CloudState, Document], Any] = _nothing
    after_delete: Callable[[CloudState, Document], Any] = _nothing
    #: Further fields to show.
    extra_fields: Callable[[CloudState, Request, Document], Document] = _nothing

    def __post_init__(self) -> None:
        self.path = self.path or f"/{self.kind}"
        self.key = self.kind[:-1] if self.key == "" else self.key
        self.plural = self.kind if self.plural == "" else self.plural
        self.table = {
            name: Field(default, *access)
            for tables in ({"read_only": {"id": UNSET}}, self.common, vars(self))
            for table, access in _ACCESS.items()
            for name, default in _one_by_one(tables.get(table, {})).items()
        }
        self.versions = _one_by_one(self.versions)
        self.defaults = {
            name: None if one.default is REQUIRED else one.default
            for name, one in self.table.items()
            if one.default is not UNSET
        }
        COLLECTIONS[self.kind] = self
        self.api.kinds[self.kind] = self.missing % self.noun
        if self.private:
            CloudState.private.add(self.kind)
        self.one = f"{self.path}/{{{self.kind}}}"
        places = {
            "index": ("GET", self.path + ("(/detail)?" if self.summary_fields else ""), 200),
            "post": ("POST", self.path, self.created),
            "show": ("GET", self.one, 200),
            "put": (self.update_method, self.one, 200),
            "destroy": ("DELETE", self.one, self.deleted),
        }
        for name in self.routes.split():
            self.api.route(*places[name])(getattr(self, name))

    def index(self, cloud: CloudState, request: Request, *parents: Document) -> Any:
        """Handle a list request: return one page of the objects that match the query."""
        asked = {self.aliases.get(k, k): v for k, v in request.query.items()}
        filters = self.filters(request, {k: v for k, v in asked.items() if k not in _NOT_FILTERS})
        filters |= {name: [parent] for name, parent in self._named_in_path(parents).items()}
        only = self.summary_fields.split() if not request.path.endswith("/detail") else []
        page = self.api.page(
            cloud,
            request,
            self.plural or self.kind,
            lambda one: _pick(self.view(cloud, request, one), only),
            lambda one: all(_matches(one.get(name), asked) for name, asked in filters.items()),
            kinds=[self.kind],
            newest_first=self.newest_first,
            is_paged=self.is_paged,
            holding=_text_of_any_match(filters),
        )
        return page if self.plural else page[self.kind]

    def post(self, cloud: CloudState, request: Request, *parents: Document) -> Document:
        given = self.given(request, True) | self._named_in_path(parents)
        document = self.make(cloud, request, given) if self.make else self.create(cloud, **given)
        self.begin(cloud, document, "create")
        return self.show(cloud, request, document)

    def show(self, cloud: CloudState, request: Request, *parts: Document) -> Document:
        shown = self.view(cloud, request, self._addressed(parts))
        return {self.key: shown} if self.key else shown

    def put(self, cloud: CloudState, request: Request, *parts: Document) -> Document:
        document, given = self._addressed(parts), self.given(request, False)
        if self.replaces:
            for name in (name for name, one in self.table.items() if one.on_update):
                document.pop(name, None)
            given = self.defaults | given
        self.begin(cloud, document, "update")
        self.update(cloud, document, **given)
        return self.show(cloud, request, document)

    def destroy(self, cloud: CloudState, request: Request, *parts: Document) -> None:
        self.delete(cloud, self._addressed(parts))

    def given(self, request: Request, is_new: bool) -> Document:
        """Return the fields of a create or an update request, or refuse it for a wrong field."""
        table = {k: v for k, v in self.table.items() if self._has(k, request)}
        allowed = [k for k, one in table.items() if (one.on_create if is_new else one.on_update)]
        needed = [k for k in allowed if table[k].default is REQUIRED and (is_new or self.replaces)]
        wording = self.api.wording
        misplaced = wording.not_on_create if is_new else wording.not_on_update
        known = None if self.lenient(request) else " ".join(table if misplaced else allowed)
        given = checked(
            request, self.key, " ".join(needed), known, beside=self.beside, wording=wording
        )
        for name, inner in self.nested.items():
            offered = " ".join(k for k in inner.split() if self._has(f"{name}.{k}", request))
            for item in value if isinstance(value := given.get(name), list) else [value]:
                if isinstance(item, dict):
                    strict(name, item, "", offered, wording)
        for name in sorted(given.keys() & table.keys() - set(allowed)) if misplaced else ():
            raise Refusal(wording.misplaced_status, misplaced.format(name=name))
        return {self.aliases.get(name, name): value for name, value in public(given).items()}

    def filters(self, request: Request, asked: Filters) -> Filters:
        """Return, by field, the values that the objects of a list must match."""
        return {name: values for name, values in asked.items() if name in self.table}

    def view(self, cloud: CloudState, request: Request, document: Document) -> Document:
        """Return an object as a reply to this request shows it."""
        record = self.plain(document) | self.extra_fields(cloud, request, document)
        for name in (*self.hidden_fields.split(), *self.versions):
            if name not in self.versions or not self._has(name, request):
                record.pop(name, None)
        return _pick(record, request.query.get("fields", []))

    def plain(self, document: Document) -> Document:
        """Return an object's stored fields, with dates, aliases and defaults.

        The defaults fill in the fields that an object from an older file lacks.
        """
        record = self.defaults | public(document)
        record |= {alias: record[name] for alias, name in self.aliases.items() if name in record}
        if self.dates is not None:
            record["created_at"] = timestamp(document["_created"], self.dates)
            record["updated_at"] = timestamp(updated(document), self.dates)
        return record

    def create(self, cloud: CloudState, /, **given: Any) -> Document:
        """Add an object at once, as the service or its operator would: any field may be given."""
        if "id" in given and cloud.get(self.kind, given["id"]):
            raise Refusal(409, f"{self.noun} with identifier {given['id']} already exists.")
        own = {self.owner: cloud.project_id} if self.owner else {}
        usage = {self.quota: 1} if self.quota else None
        document = cloud.add(self.kind, self.defaults | own | given, usage)
        for name, kind in self.parents.items():
            if name in given:
                document.setdefault("_parent", self.api.need(cloud, kind, given[name])["id"])
        self.check(cloud, document, {})
        return document

    def update(self, cloud: CloudState, document: Document, /, **given: Any) -> None:
        before = copy.deepcopy(document)
        document.update(copy.deepcopy(given))
        self.check(cloud, document, before)

    def delete(self, cloud: CloudState, document: Document) -> None:
        self.before_delete(cloud, document)
        self.begin(cloud, document, "delete")

    def check(self, cloud: CloudState, document: Document, before: Document) -> None:
        """Validate and complete a new or changed object: its references, `validate`, and uniqueness."""
        for name, kind in self.refers.items():
            if document.get(name) and document[name] != before.get(name):
                COLLECTIONS[kind].api.need(cloud, kind, document[name])
        self.validate(cloud, document, before)
        if self.unique and document.get((names := self.unique.fields.split())[0]) is not None:
            for other in cloud.where(self.kind, names[0], document[names[0]]):
                if other is not document and all(other.get(k) == document.get(k) for k in names):
                    message = self.unique.message.format_map(document)
                    raise Refusal(409, message, self.unique.error_name)

    def begin(self, cloud: CloudState, document: Document, name: str) -> None:
        """Start the create, update or delete that `name` says, which may take time and may fail."""
        if (work := self.work.get(name)) is None:
            return purge(cloud, document) if name == "delete" else None
        if name == "delete":
            cloud.cancel(document)
        document[self.status_key], seconds = work.busy, getattr(cloud.timings, work.timing)
        if reason := cloud.failure(self.kind, name):
            outcome = self.failed(cloud, document, work.failed, reason)
            cloud.later(seconds, change, document, **outcome)
        elif name == "delete":
            cloud.later(seconds, purge, document)
        else:
            cloud.later(seconds, change, document, **{self.status_key: work.done})

    def failed(self, cloud: CloudState, document: Document, status: str, reason: str) -> Document:
        """Return the fields to set on an object whose create, update or delete has failed."""
        return {self.status_key: status}

    def _has(self, name: str, request: Request) -> bool:
        return name not in self.versions or request.minor in self.versions[name]

    def _named_in_path(self, parents: tuple[Document, ...]) -> Document:
        return {name: parent["id"] for name, parent in zip(self.parents, parents, strict=False)}

    def _addressed(self, parts: tuple[Document, ...]) -> Document:
        if not self._named_in_path(parts[:-1]).items() <= parts[-1].items():
            raise Refusal(404, self.api.kinds[self.kind].format(parts[-1]["id"]))
        return parts[-1]


@step
def purge(cloud: CloudState, document: Document) -> None:
    """Remove an object, together with the objects whose parent it is."""
    for collection in COLLECTIONS.values():
        if document["_kind"] in collection.parents.values():
            for child in children(cloud, document, collection.kind):
                purge(cloud, child)
    COLLECTIONS[document["_kind"]].after_delete(cloud, document)
    cloud.remove(document)


def children(cloud: CloudState, parent: Document, kind: str) -> list[Document]:
    return cloud.where(kind, "_parent", parent["id"])


def _pick(record: Document, only: list[str]) -> Document:
    return {name: record[name] for name in only if name in record} if only else record


def _text_of_any_match(filters: Filters) -> str:
    """Return text that every matching object contains, so that a list can skip the others unread."""
    for name in ("id", "device_id", "description", "name", "metadata"):
        if len(asked := filters.get(name, [])) == 1:
            texts = ["", *asked[0].values()] if isinstance(asked[0], dict) else asked
            return str(texts[-1])
    return ""


def _matches(value: Any, asked: list[Any]) -> bool:
    if isinstance(value, bool):
        return str(value).lower() in map(str.lower, asked)
    if isinstance(value, dict):
        return all(isinstance(one, dict) and one.items() <= value.items() for one in asked)
    if isinstance(value, list):
        # A list of maps is asked for as in `fixed_ips=subnet_id=...`.
        pairs = (f"{k}={v}" for item in value if isinstance(item, dict) for k, v in item.items())
        return {*pairs, *map(str, value)} >= {part for text in asked for part in text.split(",")}
    return str("" if value is None else value) in asked
