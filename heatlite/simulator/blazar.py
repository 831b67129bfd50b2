"""Simulated Blazar. Hosts and leases are stored, but a lease reserves nothing and never starts.

Each `_Blazar(...)` call below declares one kind of object, with its fields and REST routes.
"""

import dataclasses

from heatlite.simulator.api import Api, Refusal, Request, strict
from heatlite.simulator.collection import REQUIRED, UNSET, Collection
from heatlite.simulator.state import CloudState, Document

API = Api(
    "reservation",
    "blazar",
    "reservation",
    "v1",
    error=lambda refusal: {"error_code": refusal.status, "error_message": refusal.message},
)
_NEEDED = {
    "physical:host": "min max hypervisor_properties resource_properties",
    "virtual:instance": "amount vcpus memory_mb disk_gb affinity resource_properties",
}


class _Blazar(Collection):
    """A collection of Blazar's, which wraps an object in a key in replies but not in requests."""

    api = API

    def given(self, request: Request, is_new: bool) -> Document:
        """Return the fields of a request, whose body is the object itself."""
        return super().given(dataclasses.replace(request, body={self.key: request.body}), is_new)


def _enrol(cloud: CloudState, host: Document, before: Document) -> None:
    if len(cloud.where("reservable_hosts", "name", host["name"])) > 1:
        raise Refusal(409, f"Conflict detected while adding host {host['name']} to freepool.")
    host.update(hypervisor_hostname=host["name"], service_name=host["name"])


def _check_lease(cloud: CloudState, lease: Document, before: Document) -> None:
    if lease["end_date"] <= lease["start_date"]:
        raise Refusal(400, "End date must be later than start date.")
    for at, one in enumerate(lease["reservations"]):
        strict("reservation", one, _NEEDED[one["resource_type"]], None)
        one["id"] = f"{lease['id'][:-4]}{at:04x}"
    lease["user_id"] = cloud.user_id


# `create_computehost` in blazar/plugins/oshosts/host_plugin.py.
_Blazar(
    "reservable_hosts",
    "Host",
    path="/os-hosts",
    key="host",
    plural="hosts",
    routes="index post show destroy",
    is_paged=False,
    dates="",
    create_only={"name": REQUIRED},
    read_only={
        "vcpus": 64,
        "memory_mb": 262144,
        "local_gb": 1024,
        "hypervisor_type": "QEMU",
        "hypervisor_version": 8000000,
        "reservable": True,
        ("cpu_info", "status", "trust_id"): None,
    },
    hidden_fields="name",
    lenient=lambda request: True,
    validate=_enrol,
)
# `create_lease` in blazar/manager/service.py.
_Blazar(
    "leases",
    "Lease",
    routes="index post show destroy",
    is_paged=False,
    private=True,
    dates="",
    create_only={
        ("name", "start_date", "end_date"): REQUIRED,
        ("reservations", "events"): [],
        "before_end_date": UNSET,
    },
    read_only={"status": "PENDING", "degraded": False, "trust_id": None},
    validate=_check_lease,
    extra_fields=lambda cloud, request, lease: {"project_id": cloud.project_id},
)
