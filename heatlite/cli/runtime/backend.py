"""Gives a command the `Stacks` object through which it uses the engine.

With `--remote` that is a client of the service. Otherwise it is an engine in this process, on the
store and the cloud (real or simulated) that the flags name.
"""

import contextlib
import functools
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from heatlite.cli.config import Config
from heatlite.cli.display import terminal
from heatlite.cli.main import leave
from heatlite.cli.runtime.simulation import open_simulator
from heatlite.cli.runtime.stored import open_store
from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import Credentials, load_credentials, names_cloud, simulated
from heatlite.engine import Engine, SimulatedSignals, Stacks
from heatlite.errors import Refused
from heatlite.plugin.registry import Registry
from heatlite.scheduler import patch
from heatlite.template.secrets import masked_message

if TYPE_CHECKING:
    from heatlite.simulator import Simulator


@contextlib.contextmanager
def open_stacks(arguments: Namespace, config: Config | None = None) -> Iterator[Stacks]:
    """Open the stacks that the flags name. The cloud, real or simulated, is not reached until a
    method needs it."""
    config = config or Config(arguments)
    if config.is_remote():
        yield _remote_stacks(arguments, config)
        return
    limits, settings = config.settings("limits"), config.settings("engine")
    registry = Registry(appliances=config.settings("appliances"))
    with contextlib.ExitStack() as opened:
        cloud = (
            _simulated_cloud(config, opened)
            if arguments.simulate
            else _real_cloud(arguments, config)
        )
        store = opened.enter_context(open_store(config))
        signals = SimulatedSignals(plays_guests=True) if arguments.simulate else None
        store = store.within(getattr(arguments, "project", ""))
        yield Stacks(Engine(store, cloud, registry, limits, settings, signals))


def _remote_stacks(arguments: Namespace, config: Config) -> Stacks:
    patch()
    from heatlite.remote.client import remote_stacks

    if not names_cloud(arguments.os_cloud):
        raise Refused("--remote needs a cloud: give --os-cloud NAME, or set the OS_* variables")
    return remote_stacks(_real_cloud(arguments, config), leave)


def _real_cloud(arguments: Namespace, config: Config) -> Cloud:
    return Cloud(lambda: load_credentials(arguments.os_cloud), config.settings("cloud"))


def _simulated_cloud(config: Config, opened: contextlib.ExitStack) -> Cloud:
    @functools.cache
    def simulator() -> "Simulator":
        return opened.enter_context(open_simulator(config))

    def credentials() -> Credentials:
        return simulated(simulator().cloud_config(), simulator().transport())

    def invent(noun: str, name: str, region: str | None = None) -> bool:
        made = simulator().invent(noun, name, region)
        if made:
            where = f" in region {region!r}" if region else ""
            terminal.say(f"The simulator invented the {noun} {masked_message(name)!r}{where}.")
        return made

    return Cloud(credentials, config.settings("cloud"), invent)
