"""A simulated OpenStack that the real clients can talk to, for tests and for trying templates.

It imports nothing from the rest of heatlite.
"""

from heatlite.simulator.collection import COLLECTIONS
from heatlite.simulator.faults import Fault
from heatlite.simulator.settings import Knobs, Timings
from heatlite.simulator.simulator import Call, Simulator

__all__ = ["COLLECTIONS", "Call", "Fault", "Knobs", "Simulator", "Timings"]
