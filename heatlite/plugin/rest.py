"""`RestResource`, the base of resource types whose properties map onto the fields of one API object.

From the properties' declarations it builds the bodies of create and update requests, detects drift,
and describes existing objects to `heatlite discover`. A simple type then needs no handlers of its
own.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Container, Iterable, Mapping
from typing import Any, ClassVar

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import NotFound
from heatlite.plugin.discovery import Found, Input, Inventory, Ref
from heatlite.plugin.drift import Difference
from heatlite.plugin.entries import agrees, entries_drift, merged_entries
from heatlite.plugin.object_resource import ObjectResource
from heatlite.plugin.references import Reference, find_id, known_ids, names_in, references
from heatlite.scheduler import Task
from heatlite.template.properties import empty
from heatlite.template.schema import UNSTATED, Property

_FIXED_FIELDS = ("id", "project_id", "tenant_id", "created_at")
_EMPTY = {"list": list, "map": dict}


class RestResource(ObjectResource):
    """The base of types whose properties map onto the fields of one API object.

    Each property that is set becomes a field, as its `field`, `refers`, `blank` and `shared` say.
    Types that share a schema override those by property in `renamed`, `references` and `blanks`.
    """

    renamed: ClassVar[Mapping[str, str | None]] = {}
    references: ClassVar[Mapping[str, type[Collection]]] = {}
    #: Unlike a property's `blank`, these are only sent, and not compared.
    blanks: ClassVar[Mapping[str, Any]] = {}
    #: By attribute: all the properties whose update can alter it. An attribute that is the field of
    #: one property, and that no other affects, needs no entry.
    attributes_altered_by: ClassVar[Mapping[str, Container[str]]] = {}

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, Property]:
        return {
            name: dataclasses.replace(
                one,
                field=None if one.successor else cls.renamed.get(name, one.field),
                refers=cls.references.get(name, one.refers),
                blank=UNSTATED if name in cls.blanks else one.blank,
            )
            for name, one in cls.Properties.declared().items()
        }

    def field_value(self, name: str, value: Any) -> Any:
        """What to send for a property's value. None leaves the field out of a create."""
        if name == "name":
            return value or self.physical_name
        declared = self.declared().get(name)
        return value if declared is None else self._as_field(declared, value)

    def property_value(self, name: str, actual: Any) -> Any:
        """The reverse of `field_value`: how a template would say what a field holds."""
        return self._as_property(self.declared()[name], actual, self.props.as_dict().get(name))

    def blank(self, name: str) -> Any:
        """What a property's field is set to once the property is taken out."""
        declared = self.declared()[name]
        if (stated := self.blanks.get(name, declared.blank)) is not UNSTATED:
            return stated
        is_description = "description" in (name, declared.field)
        return "" if is_description else _EMPTY.get(declared.kind, type(None))()

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        """Whether a field, or one entry of a `shared` one, is still as it was sent."""
        return agrees(sent, actual)

    def actual_fields(self) -> dict[str, Any]:
        """The fields as the cloud has them, for drift and for `shared` entries. Override this if
        one is read by a call of its own, or is a part of another."""
        return self.record()

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """The body of a create; or of an update of the properties `names`."""
        values, declared, fields = self.props.as_dict(), self.declared(), {}
        for name in declared if names is None else sorted(declared.keys() & names):
            if field := declared[name].field:
                value = self.field_value(name, values.get(name))
                if value is not None or names is not None:
                    fields[field] = self.blank(name) if value is None else value
        return fields

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        """The body of an update, with the entries that others have put into `shared` fields."""
        fields, old = self.fields(changed), before.as_dict()
        for name, declared in self.declared().items():
            if declared.shared and name in changed and (field := declared.field) in fields:
                actual, same = self.actual_fields().get(field), functools.partial(self.agrees, name)
                had = self.earlier_entries(name, old.get(name))
                fields[field] = merged_entries(self, name, actual, had, fields[field], same)
        return fields

    def handle_create(self) -> Task:
        return self.create_object(self.fields())

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.put(self.changed_fields(before, changed))
        if self.objects.status:
            yield from self.objects.until_ready(self.physical_id)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        if attribute in self.attributes_altered_by or not changed:
            return any(name in self.attributes_altered_by[attribute] for name in changed)
        read, declared = self.attributes().get(attribute), self.declared()
        field = read and getattr(getattr(self, read.method), "field", None)
        sources = {name: one for name, one in declared.items() if field and one.field == field}
        if not changed.isdisjoint(sources):
            return True
        if not sources:
            # The cloud computes this attribute, so any update may alter it.
            return field not in _FIXED_FIELDS
        # A property that is no field has code of its own, which may write any updatable field.
        has_own_code = any(name not in declared or not declared[name].field for name in changed)
        return has_own_code and any(one.update for one in sources.values())

    def drift(self) -> dict[str, Any]:
        """Return the drift of the properties that an update can correct.

        A property that is not set is compared too, if it has a `blank` or is `shared`.
        """
        drift, record, values = super().drift(), self.actual_fields(), self.props.as_dict()
        for name, one in self.declared().items():
            is_stated = name in values or one.shared or one.blank is not UNSTATED
            is_generated = name == "name" and not values.get(name)
            if one.update and is_stated and not is_generated and one.field in record:
                found = self._difference(name, values.get(name), record[one.field])
                if found is not None:
                    drift[name] = found.actual if found == Difference(found.actual) else found
        return drift

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Fill in `found` with a property for each field, except where leaving it out means the
        same."""
        record, declared, values = self.actual_fields(), self.declared(), {}
        for name, one in declared.items():
            is_outdated = one.deprecated or one.unsupported
            if one.secret and one.required:
                text = f"The {name} of {self.collection.noun} {found.name or self.physical_id}."
                found.properties[name] = Input(f"{found.name} {name}", None, text)
            elif one.secret:
                found.notes.append(f"Its {name} is a secret, and was not read.")
            elif one.field in record and one.field not in _FIXED_FIELDS and not is_outdated:
                value = self.property_value(name, record[one.field])
                values[name] = empty(one.kind) if value is None and one.keep_null else value
        values = {name: value for name, value in values.items() if value is not None}
        # One property's blank may depend on another.
        self.props = self.Properties(found.properties | values)
        found.properties |= {k: v for k, v in values.items() if not self._is_default(k, record)}
        for _, value, source in references(declared, found.properties):
            if source.completes or (source.required and not found.name):
                found.goes_with.append(Ref(source.refers, value))

    def _is_default(self, name: str, record: dict[str, Any]) -> bool:
        declared = self.declared()[name]
        if declared.required:
            return False
        unset, actual = declared.default, record[str(declared.field)]
        if unset is None and declared.update:
            unset = self.blank(name)
        return agrees(unset, actual) and bool(unset) == bool(actual)

    def _has_already(self, name: str, value: Any) -> bool:
        record, field = self.actual_fields(), self.declared()[name].field or ""
        return field in record and self._difference(name, value, record[field]) is None

    def _in_use(self, reference: Reference) -> str | None:
        # Others may have changed a field that can be updated.
        if len(reference.path) == 1 and not reference.declared.update and self.physical_id:
            with contextlib.suppress(NotFound):
                found = self.record().get(reference.declared.field or "")
                return found if isinstance(found, str) else None
        return None

    def _difference(self, name: str, value: Any, actual: Any) -> Difference | None:
        """Return how the field's `actual` value differs from the property's `value`, or None."""
        shown = self.property_value(name, actual)
        try:
            sent = self.field_value(name, value)
        except NotFound as error:
            # What the property names is gone, not this object.
            return Difference(shown, obstacle=None if self._is_in_stack(value) else str(error))
        sent = self.blank(name) if sent is None else sent
        expected = self.property_value(name, sent) if value is None else None
        if self.declared()[name].shared:
            found = entries_drift(sent, actual, functools.partial(self.agrees, name), shown)
            return found and dataclasses.replace(found, expected=expected)
        return None if self.agrees(name, sent, actual) else Difference(shown, expected)

    def _is_in_stack(self, value: Any) -> bool:
        return any(self.host.find(one) for one in known_ids(self, value))

    def earlier_entries(self, name: str, value: Any) -> Any:
        """Return what was sent for a property's earlier value, less entries whose objects are gone."""
        if not isinstance(value, list) or not value:
            sent = self.field_value(name, value)
            return self.blank(name) if sent is None else sent
        entries = []
        for entry in value:
            with contextlib.suppress(NotFound):
                entries += self.field_value(name, [entry])
        return entries

    def _as_field(self, declared: Property, value: Any) -> Any:
        """Return a property's value as the API takes it: with ids for names, and fields for keys."""
        schema = (declared.items or declared).schema
        if isinstance(value, list) and (declared.refers or schema):
            return [self._as_field(declared, item) for item in value]
        if declared.refers:
            return find_id(self, declared.refers, value) if value else None
        if not (schema and isinstance(value, dict)):
            return value
        parts = schema.declared()
        sent = {key: item for key, item in value.items() if key not in parts}
        for key, part in parts.items():
            if part.field and (item := self._as_field(part, value.get(key))) is not None:
                sent[part.field] = item
        return sent

    def _as_property(self, declared: Property, actual: Any, given: Any) -> Any:
        """The reverse of `_as_field`. An id becomes the name that is `given` for it, if there is one."""
        schema = (declared.items or declared).schema
        if isinstance(actual, list) and (declared.refers or schema):
            return [self._as_property(declared, item, given) for item in actual]
        if declared.refers:
            return next((x for x in names_in(given) if actual in known_ids(self, x)), actual)
        if not (schema and isinstance(actual, dict)):
            return actual
        parts = {k: one for k, one in schema.declared().items() if not one.successor}
        present = {k: one for k, one in parts.items() if actual.get(one.field) is not None}
        return {k: self._as_property(one, actual[one.field], given) for k, one in present.items()}
