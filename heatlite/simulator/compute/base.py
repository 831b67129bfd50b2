"""What the modules of simulated Nova share: the `API` on which they declare routes, the states of a
server, and the check that a state allows an action.
"""

from dataclasses import dataclass

from heatlite.simulator.api import Api, Refusal
from heatlite.simulator.collection import Collection
from heatlite.simulator.state import CloudState, Document, OverQuota, timestamp

ZONE = "nova"
_VM_STATES = {
    "BUILD": "building",
    "SHUTOFF": "stopped",
    "RESCUE": "rescued",
    "VERIFY_RESIZE": "resized",
    "REVERT_RESIZE": "resized",
    "SOFT_DELETED": "soft-delete",
    "RESIZE": "active",
    "REBUILD": "active",
    "REBOOT": "active",
    "PASSWORD": "active",
}


def _over_quota(excess: OverQuota) -> Refusal:
    if excess.quota == "port":
        return Refusal(403, "Maximum number of ports exceeded")
    if excess.quota in ("key_pairs", "server_groups"):
        return Refusal(403, f"Quota exceeded, too many {excess.quota.replace('_', ' ')}.")
    return Refusal(
        403,
        f"Quota exceeded for {excess.quota}: Requested {excess.asked}, "
        f"but already used {excess.used} of {excess.limit} {excess.quota}",
    )


API = Api(
    "compute",
    "nova",
    "compute",
    "v2.1",
    {
        "attachments": "Volume attachment {} could not be found.",
        "keypairs": "Keypair {} not found for user {cloud.user_id}",
    },
    over_quota=_over_quota,
    lowest_microversion="2.1",
)


@dataclass(eq=False, kw_only=True)
class Nova(Collection):
    """A collection of Nova's. The fields are those of nova/api/openstack/compute/schemas/."""

    api = API
    created: int = 200


def vm_state(server: Document) -> str:
    return _VM_STATES.get(server["status"]) or str(server["status"]).lower()


def require_unlocked(server: Document) -> None:
    if server["locked"]:
        raise Refusal(409, f"Instance {server['id']} is locked")


def require(server: Document, action: str, vm_states: str, *, idle: bool = True) -> None:
    """Refuse an action unless the server is in one of `vm_states`.

    With `idle`, the server must also be unlocked and have no task state.
    """
    if idle:
        require_unlocked(server)
    if vm_state(server) not in vm_states.split():
        obstacle = f"vm_state {vm_state(server)}"
    elif idle and server["task_state"]:
        obstacle = f"task_state {server['task_state']}"
    else:
        return
    raise Refusal(409, f"Cannot '{action}' instance {server['id']} while it is in {obstacle}")


def usage(flavor: Document) -> dict[str, int]:
    """Return what a server of this flavor counts against each quota."""
    return {"instances": 1, "cores": flavor["vcpus"], "ram": flavor["ram"]}


def broken(cloud: CloudState, message: str) -> Document:
    """The fields of a server that has failed."""
    fault = {"code": 500, "message": message, "created": timestamp(cloud.now)}
    return {"status": "ERROR", "task_state": None, "fault": fault}
