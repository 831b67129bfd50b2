"""Routers."""

from heatlite.simulator.api import Refusal
from heatlite.simulator.network.collection import API, Collection, declare
from heatlite.simulator.network.ports import free_addresses, take_addresses
from heatlite.simulator.world import Document, World


def _external(world: World, network_id: str) -> Document:
    network = API.need(world, "networks", network_id)
    if not network["router:external"]:
        message = f"Network {network_id} is not a valid external network."
        raise Refusal(400, f"Bad floatingip request: {message}", "BadRequest")
    return network


def _settle_router(world: World, router: Document, before: Document) -> None:
    gateway = router["external_gateway_info"]
    if gateway != before.get("external_gateway_info"):
        free_addresses(world, router)
        if gateway:
            network = _external(world, gateway["network_id"])
            asked = gateway.get("external_fixed_ips")
            gateway["external_fixed_ips"] = take_addresses(world, router, network, asked)
            gateway.setdefault("enable_snat", True)


def _release_router(world: World, router: Document) -> None:
    if world.where("ports", "device_id", router["id"]):
        raise Refusal(409, f"Router {router['id']} still has ports", "RouterInUse")
    free_addresses(world, router)


declare(
    Collection(
        "routers",
        "router",
        "/routers",
        "Router {} could not be found",
        fields={"name": "", "admin_state_up": True, "external_gateway_info": None, "routes": []},
        shown={"status": "ACTIVE", "availability_zones": [], "availability_zone_hints": []},
        settle=_settle_router,
        release=_release_router,
    )
)
