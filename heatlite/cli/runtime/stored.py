"""Opens the store for a command that needs no engine, which takes long to import."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from heatlite.cli.config import Config
from heatlite.engine import StackDetails, StackReader
from heatlite.scheduler import patch

if TYPE_CHECKING:
    from heatlite.store.store import Store


def open_store(config: Config, **options: bool) -> AbstractContextManager["Store"]:
    """Open the configured store. `options` are passed on to `Store`."""
    # Imported here, so that a command with `--remote`, which opens no store, is spared SQLAlchemy.
    from heatlite.store.store import Store

    return contextlib.closing(Store(config.state_dir(), config.store(), **options))


@contextlib.contextmanager
def open_reader(arguments: Namespace) -> Iterator[StackReader]:
    """Open the stacks that the flags name, only to read what is stored of them."""
    config = Config(arguments)
    if config.is_remote():
        from heatlite.cli.runtime.backend import open_stacks

        with open_stacks(arguments, config) as stacks:
            yield stacks
    else:
        with open_store(config) as store:
            yield StackReader(store.within(getattr(arguments, "project", "")))


def read_stack(arguments: Namespace) -> StackDetails:
    """Return the named stack. If a cloud is named, its outputs are read afresh from the cloud."""
    if not (arguments.simulate or arguments.os_cloud):
        with open_reader(arguments) as reader:
            return reader.show(arguments.name)
    patch()
    from heatlite.cli.runtime.backend import open_stacks

    with open_stacks(arguments) as stacks:
        return stacks.show(arguments.name, refresh=True)
