"""Makes the simulator's Nova keep a deleted server, with its ports and volumes, for a day.

That is `reclaim_instance_interval` in nova/conf/compute.py. By the default policy, in
nova/policies/deferred_delete.py, the owner may end the wait with `forceDelete`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heatlite.simulator.simulator import Simulator


def set_up(simulator: "Simulator") -> None:
    simulator.knobs.soft_delete = 24 * 3600
