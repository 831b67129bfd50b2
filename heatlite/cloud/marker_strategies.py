"""Where each kind of cloud object keeps its marker: in tags, metadata, a description or its name.

The marker is the label by which heatlite finds an object again if the reply to its create is lost.
"""

from collections.abc import Mapping
from typing import Any

from heatlite.cloud.marker import LABEL, Marker

Fields = Mapping[str, Any]


class MarkerStrategy:
    """Puts a marker on an object, finds it and takes it off. It makes no cloud call.

    `by` names fields whose values at the create narrow the search for the object.
    """

    #: The field that holds the marker during a create. The user's value for it is set afterwards.
    borrows: str | None = None
    #: The fields whose update could wipe the marker out.
    fields: tuple[str, ...] = ()

    def __init__(self, *by: str) -> None:
        self.by = by

    def read(self, record: Fields) -> Marker | None:
        """Return the marker on the object, or None."""
        return None

    def write(self, record: Fields, marker: Marker | None) -> dict[str, Any]:
        """Return the fields to set so that the object has `marker`, or no marker if that is None."""
        return {}

    def filters(self, marker: Marker) -> dict[str, Any]:
        """The filters of a list that holds the marked object."""
        return {}

    def stack_filters(self, marker: Marker) -> dict[str, Any]:
        """The filters of a list that holds all objects of the marker's stack."""
        return {}

    def put(self, fields: Fields, marker: Marker) -> dict[str, Any]:
        """The body of a create, with the marker."""
        return {**fields, **self.write(fields, marker)}

    def bears(self, record: Fields, marker: Marker) -> bool:
        """Return whether the object was created by the request that carried this marker."""
        found = self.read(record)
        return found is not None and found.attempt == marker.attempt

    def keep(self, record: Fields, fields: Fields) -> dict[str, Any]:
        """Return the body of an update, changed so that the object does not lose its marker."""
        return {**fields, **self.changes({**record, **fields}, self.read(record))}

    def strip(self, record: Fields) -> dict[str, Any]:
        """Return the record without its marker, as users should see it."""
        stripped = {**record, **self.changes(record, None)}
        return {key: value for key, value in stripped.items() if not Marker.owns(key)}

    def changes(self, record: Fields, marker: Marker | None) -> dict[str, Any]:
        """Like `write`, but leave out the fields that already have the right value."""
        if self.read(record) == (marker and self.read(self.put({}, marker))):
            return {}
        return {k: v for k, v in self.write(record, marker).items() if record.get(k) != v}


class InTags(MarkerStrategy):
    """Keeps the marker among the user's tags."""

    fields = ("tags",)

    def read(self, record: Fields) -> Marker | None:
        return Marker.from_tags(record.get("tags") or ())

    def write(self, record: Fields, marker: Marker | None) -> dict[str, Any]:
        others = [tag for tag in record.get("tags") or () if not Marker.owns(tag)]
        return {"tags": [*others, *(marker.tags if marker else ())]}

    def filters(self, marker: Marker) -> dict[str, Any]:
        return {"tags": marker.tags[-1]}

    def stack_filters(self, marker: Marker) -> dict[str, Any]:
        return {"tags": marker.tags[1]}


class InMetadata(MarkerStrategy):
    """Keeps the marker among the user's entries in the map `field`.

    If `field` is None, it goes among the object's own fields, as an image's properties do. A value
    of None then removes a field.
    """

    def __init__(self, *by: str, field: str | None = "metadata") -> None:
        super().__init__(*by)
        self._field = field
        self.fields = (field,) if field else ()

    def read(self, record: Fields) -> Marker | None:
        return Marker.from_metadata(record.get(self._field) or {} if self._field else record)

    def write(self, record: Fields, marker: Marker | None) -> dict[str, Any]:
        entries = marker.metadata if marker else {}
        if self._field is None:
            return dict.fromkeys(filter(Marker.owns, record)) | entries
        present = record.get(self._field) or {}
        return {self._field: {k: v for k, v in present.items() if not Marker.owns(k)} | entries}

    def filters(self, marker: Marker) -> dict[str, Any]:
        return self._having(marker.metadata)

    def stack_filters(self, marker: Marker) -> dict[str, Any]:
        return self._having(marker.stack_metadata)

    def _having(self, entries: dict[str, str]) -> dict[str, Any]:
        return {self._field: entries} if self._field else entries


class InDescription(MarkerStrategy):
    """Keeps the marker in the description. If the user sets one, the marker moves to `otherwise`."""

    borrows = "description"

    def __init__(self, *by: str, otherwise: MarkerStrategy | None = None) -> None:
        super().__init__(*by)
        self._otherwise = otherwise or MarkerStrategy()
        self.fields = ("description", *otherwise.fields) if otherwise else ()

    def read(self, record: Fields) -> Marker | None:
        return self._described(record) or self._otherwise.read(record)

    def write(self, record: Fields, marker: Marker | None) -> dict[str, Any]:
        if self._described(record):
            elsewhere = self._otherwise.changes(record, None)
            return {"description": marker.text if marker else "", **elsewhere}
        return self._otherwise.write(record, marker)

    def filters(self, marker: Marker) -> dict[str, Any]:
        return {"description": marker.text}

    def put(self, fields: Fields, marker: Marker) -> dict[str, Any]:
        return {**fields, "description": marker.text}

    def _described(self, record: Fields) -> Marker | None:
        text = record.get("description") or ""
        return Marker.from_tags(text.split()) if text.startswith(f"{LABEL} ") else None


class InName(MarkerStrategy):
    """Uses the marker as the object's name, until the id is stored and the real name is set."""

    borrows = "name"

    def filters(self, marker: Marker) -> dict[str, Any]:
        return {"name": marker.tags[-1]}

    def put(self, fields: Fields, marker: Marker) -> dict[str, Any]:
        return {**fields, **self.filters(marker)}

    def bears(self, record: Fields, marker: Marker) -> bool:
        return record.get("name") == marker.tags[-1]


class ByFields(MarkerStrategy):
    """Finds an object that has no room for a marker.

    After a lost reply, the object is the one that has the fields `by` as they were sent, is newer
    than the request, and belongs to the user.
    """

    def bears(self, record: Fields, marker: Marker) -> bool:
        return True


class Singleton(ByFields):
    """Finds an object without a marker, because its parents can have at most one."""

    def __init__(self) -> None:
        super().__init__()
