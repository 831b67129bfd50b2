"""`heatlite serve`: serve Heat's API, on a real cloud or on a simulated one in the same process."""

from __future__ import annotations

import contextlib
import importlib.util
import warnings
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import Refused

if TYPE_CHECKING:
    from heatlite.cli.config import Config

_EXTRA = ("falcon", "keystonemiddleware", "oslo_policy", "prometheus_client")
_LOG_FORMAT = "%(asctime)s %(levelname)s [%(request_id)s] %(name)s: %(message)s"


def add_to(commands: Any) -> None:
    flags.command(commands, "serve", run, "Serve Heat's API.", flags.port)


def run(arguments: Namespace) -> int:
    from heatlite.cli.config import Config
    from heatlite.cli.runtime import http_server, simulation
    from heatlite.cli.runtime.stored import open_store
    from heatlite.scheduler import garbage, sharing

    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise Refused(
            "serve needs the extra 'service': install heatlite again with it, such as by "
            "`pip install '.[service]'` in its checkout"
        )
    if arguments.os_cloud:
        raise Refused("serve takes its cloud from --config-file, not from --os-cloud")
    from heatlite.api.app import application
    from heatlite.api.assembly import assemble

    config = Config(arguments)
    settings = config.settings("api")
    host, port = (http_server.LOOPBACK, 0) if arguments.simulate else (settings.host, settings.port)
    if arguments.simulate and settings.cert_file:
        raise Refused("serve --simulate speaks no TLS: leave out [api] cert_file")
    tls = http_server.tls_context(settings.cert_file, settings.key_file)
    with contextlib.ExitStack() as opened:
        listener = http_server.listen(host, port if arguments.port is None else arguments.port)
        url = http_server.url_of(opened.enter_context(listener), tls)
        if arguments.simulate:
            simulation.check_clouds_file(config)
            simulator = opened.enter_context(simulation.open_simulator(config))
            config = _register_with_simulator(simulator, url, arguments, config)
        _log_to_terminal(arguments.debug)
        store = opened.enter_context(open_store(config, cooperative=True))
        service = assemble(url, store, config.options, config.settings)
        served = application(service, config.options)
        if arguments.simulate:
            served = _sharing_port(served, simulator)
        opened.enter_context(sharing.enabled())
        serving = http_server.serving(
            listener, served, settings.max_connections, tls, settings.max_header_seconds
        )
        wait = opened.enter_context(serving)
        opened.enter_context(service.running({garbage.Collector().collect_if_due: 1.0}))
        terminal.say(f"Heat's API is served on {url}. Stop it with Ctrl-C.")
        if arguments.simulate:
            opened.enter_context(simulation.clouds_file(config, simulator, url))
        wait()
    return terminal.DONE


def _register_with_simulator(
    simulator: Any, url: str, arguments: Namespace, config: Config
) -> Config:
    """Register the API's endpoints in the simulated catalog, as an operator would.

    Returns a configuration that also names the service's users.
    """
    from heatlite.cli.config import Config
    from heatlite.files import write_private

    public_url = config.settings("api").public_url.rstrip("/") or url
    simulator.publish("orchestration", f"{public_url}/v1/%(project_id)s")
    simulator.publish("cloudformation", f"{public_url}/v1")
    path = config.state_dir() / "simulated.conf"
    write_private(path, simulator.service_config(url))
    return Config(Namespace(**vars(arguments) | {"config_file": [*arguments.config_file, path]}))


def _sharing_port(api: Any, simulator: Any) -> Any:
    """Return a WSGI application that serves the API's paths, and leaves the rest to the simulator."""
    from heatlite.api.app import all_routes

    own = {route.path.split("/")[1] for route in all_routes()}

    def either(environ: dict[str, Any], start_response: Any) -> Any:
        first = environ["PATH_INFO"].lstrip("/").partition("/")[0]
        return (api if first in own else simulator)(environ, start_response)

    return either


def _log_to_terminal(debug: bool) -> None:
    import logging

    from heatlite.api.operations.dispatcher import REQUEST_ID

    def add_request_id(record: logging.LogRecord) -> bool:
        record.request_id = REQUEST_ID.get()
        return True

    handler = logging.StreamHandler()
    handler.addFilter(add_request_id)
    logging.basicConfig(handlers=[handler], format=_LOG_FORMAT, force=True)
    logging.getLogger("heatlite").setLevel(logging.DEBUG if debug else logging.INFO)
    # At each start, keystonemiddleware warns about options that only some deployments need.
    logging.getLogger("keystonemiddleware").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="keystonemiddleware|oslo_")
