"""The simulated cloud of a state folder: in this process, or served by `heatlite simulator`."""

import contextlib
import logging
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from heatlite.cli import terminal
from heatlite.cli.config import Config
from heatlite.cli.files import write_private
from heatlite.errors import HeatliteError, Refused
from heatlite.scheduler import green

if TYPE_CHECKING:
    from heatlite.simulator import Simulator

LOG = logging.getLogger(__name__)
_HOST, _CLOUD = "127.0.0.1", "simulated"
_BACKLOG = 1024


@contextlib.contextmanager
def open_simulator(config: Config) -> Iterator["Simulator"]:
    import sqlite3

    from heatlite.simulator import Simulator

    path, timings = config.state_dir() / "simulator.db", config.settings("simulator")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        simulator = Simulator(path, timings, now=green.wall_time, sleep=green.pause)
    except (OSError, sqlite3.Error) as error:
        raise HeatliteError(f"cannot use the simulator's file {path}: {error}") from None
    simulator.knobs.record_calls = False
    with contextlib.closing(simulator):
        yield simulator


def serve(arguments: Namespace) -> int:
    import eventlet.wsgi

    config = Config(arguments)
    clouds_file = config.state_dir() / "clouds.yaml"
    _check_replaceable(clouds_file)
    try:
        listener = eventlet.listen((_HOST, arguments.port), backlog=_BACKLOG, reuse_port=False)
    except OSError as error:
        raise HeatliteError(f"cannot listen on port {arguments.port}: {error.strerror}") from None
    stop = green.event()
    with (
        listener,
        open_simulator(config) as simulator,
        green.on_termination(lambda: stop.ready() or stop.send()),
    ):
        url = f"http://{_HOST}:{listener.getsockname()[1]}"
        # The server is left to end with the process: stopping it would wait for idle clients.
        green.spawn(lambda: eventlet.wsgi.server(listener, simulator, log=LOG, debug=False))
        clouds = {"clouds": {_CLOUD: simulator.cloud_config(url)}}
        write_private(clouds_file, yaml.safe_dump(clouds))
        terminal.say(
            f"The simulator is listening on {url}. Stop it with Ctrl-C.",
            f"Use it with OS_CLIENT_CONFIG_FILE={clouds_file.absolute()} and --os-cloud {_CLOUD}.",
        )
        stop.wait()
    return terminal.DONE


def _check_replaceable(clouds_file: Path) -> None:
    try:
        is_ours = list(yaml.safe_load(clouds_file.read_bytes())["clouds"]) == [_CLOUD]
    except (FileNotFoundError, NotADirectoryError):
        return
    except (yaml.YAMLError, LookupError, TypeError):
        is_ours = False
    if not is_ours:
        raise Refused(f"{clouds_file} is not the simulator's: give another --state-dir")
