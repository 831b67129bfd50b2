"""Kinds of production cloud that the simulator can behave as, alone or several at once.

Each module has a `set_up(simulator)`. It changes the simulator's settings (`knobs`), injects
faults, or adds a layer, which is a function that wraps every request and may change its reply. The
services' own code knows nothing of them.
"""

from heatlite.simulator.clouds import (
    down_cell,
    federated,
    no_routers,
    proxy,
    rgw,
    soft_delete,
    train,
)

CLOUDS = {
    "train": train.set_up,
    "rgw": rgw.set_up,
    "no-routers": no_routers.set_up,
    "soft-delete": soft_delete.set_up,
    "proxy": proxy.set_up,
    "down-cell": down_cell.set_up,
    "federated": federated.set_up,
}
