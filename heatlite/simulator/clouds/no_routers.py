"""Makes the simulator's Neutron offer provider networks only, with no routers or floating IPs.

Its `service_plugins` is empty, as in "Networking Option 1" of Neutron's installation guide. Both
collections belong to the extension `router`: neutron_lib/api/definitions/l3.py.
"""

from typing import TYPE_CHECKING

from heatlite.simulator.clouds.omissions import Omissions

if TYPE_CHECKING:
    from heatlite.simulator.simulator import Simulator

_EXTENSIONS = """router ext-gw-mode extraroute extraroute-atomic l3_agent_scheduler
    floating-ip-port-forwarding metering vpnaas"""


def set_up(simulator: "Simulator") -> None:
    simulator.knobs.layers.append(Omissions("network", "/(routers|floatingips)", {}, _EXTENSIONS))
