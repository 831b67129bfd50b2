"""Makes the simulator behave as a Nova that keeps losing the cell that holds the servers.

See "Handling down cells" in Nova's API guide: https://docs.openstack.org/api-guide/compute/down_cells.html
"""

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from heatlite.simulator.api import Answer, Refusal, Reply, Request
from heatlite.simulator.state import CloudState, Document

if TYPE_CHECKING:
    from heatlite.simulator.simulator import Simulator

#: In seconds, by the cloud's own age: the cell is down for the first part of each period.
_PERIOD, _DOWN = 60.0, 20.0
_SHOWS_STUBS = 69
#: `_show_from_down_cell` in nova/api/openstack/compute/views/servers.py.
_IN_LIST = ("id", "links", "tenant_id", "created")
_IN_SHOW = (*_IN_LIST, "user_id", "image", "flavor", "OS-EXT-AZ:availability_zone")


def set_up(simulator: "Simulator") -> None:
    def is_down(cloud: CloudState, server_id: str) -> bool:
        return bool((cloud.now - cloud["settings", "project"]["_created"]) % _PERIOD < _DOWN)

    lose_servers(simulator, is_down)


def lose_servers(simulator: "Simulator", is_down: Callable[[CloudState, str], bool]) -> None:
    """Put a server in a cell that is down whenever `is_down(cloud, server_id)` says so."""
    simulator.knobs.layers.append(functools.partial(_answer, is_down))


def _answer(
    is_down: Callable[[CloudState, str], bool], cloud: CloudState, request: Request, answer: Answer
) -> Reply:
    match = re.fullmatch("/servers(?:/detail|/([^/]+)(/.*)?)?", request.path)
    if request.service != "compute" or not match:
        return answer(cloud, request)
    if server_id := match[1]:
        if not (cloud.get("servers", server_id) and is_down(cloud, server_id)):
            return answer(cloud, request)
        if request.method == "GET" and not match[2]:
            reply = answer(cloud, request)
            if reply.status != 200:
                return reply
            if request.minor >= _SHOWS_STUBS:
                return Reply(200, {"server": _stub(reply.body["server"], _IN_SHOW)}, reply.headers)
        # `_get_instance_from_cell` in nova/compute/api.py raises it, and `expected_errors` in
        # nova/api/openstack/wsgi.py names its class.
        raise Refusal(500, "Unexpected API Error.\n<class 'nova.exception.NovaException'>")
    reply = answer(cloud, request)
    if request.method == "GET" and reply.status == 200:
        listed = reply.body["servers"]
        lost = [one for one in listed if is_down(cloud, one["id"])]
        # `_is_cell_down_supported` in nova/api/openstack/compute/servers.py.
        shown = lost if request.minor >= _SHOWS_STUBS and not request.query else []
        stubs = [_stub(one, _IN_LIST) for one in shown]
        reply.body["servers"] = stubs + [one for one in listed if one not in lost]
    return reply


def _stub(server: Document, keys: tuple[str, ...]) -> Document:
    return {key: server[key] for key in keys if key in server} | {"status": "UNKNOWN"}
