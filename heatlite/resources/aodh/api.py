"""The REST client for Aodh's alarms, which the alarm resource types use."""

from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import RestCollection

Record = dict[str, Any]


class Alarms(RestCollection):
    """Aodh's alarms. Bodies have no wrapping key, and a list is paged only on request."""

    service = noun = "alarm"
    path, key, id_key = "/v2/alarms", None, "alarm_id"
    # Aodh filters on few fields, and not on the description.
    filters = ()
    list_has_details = True

    def listed(self, **query: Any) -> Iterable[Record]:
        return list(self.request("GET"))

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        # Send the whole alarm: a PUT resets every field that it leaves out, even the state.
        super().update(object_id, {**self.request("GET", object_id), **fields})
