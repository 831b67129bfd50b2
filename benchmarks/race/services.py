"""Starts the orchestration services afresh, so that none has grown or slowed with earlier work."""

import contextlib
import socket
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import HEATLITE, server
from benchmarks.race.ground import database, layout, processes_of, rabbitmqctl

#: A service's address, and the ids of its processes.
Running = tuple[str, list[int]]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def heatlite(folder: Path, name: str) -> Iterator[Running]:
    port, credentials = _free_port(), layout.ETC / "heatlite-credentials.ini"
    command = [HEATLITE, "serve", "--port", port, "--config-file", credentials]
    command += ["--state-dir", folder / "service"]
    with server(command, lambda: _listens(port), folder / "heatlite.log") as process:
        yield f"http://127.0.0.1:{port}", [process.pid]


@contextlib.contextmanager
def heat(folder: Path, name: str, convergence: bool = True) -> Iterator[Running]:
    """It has the settings of devcloud's Heat, but queues and a database of its own, both `name`."""
    port, overrides = _free_port(), folder / "heat.conf"
    account, url = f"devcloud:{layout.PASSWORD}@127.0.0.1", f"http://127.0.0.1:{port}"
    overrides.write_text(
        f"[DEFAULT]\nconvergence_engine = {convergence}\n"
        f"transport_url = rabbit://{account}:{layout.port('rabbitmq')}/{name}\n"
        f"[database]\nconnection = mysql+pymysql://{account}:{layout.port('mariadb')}/{name}\n"
        f"[clients_heat]\nurl = {url}/v1/%(tenant_id)s\n"
    )
    files = ["--config-file", str(layout.ETC / "heat.conf"), "--config-file", str(overrides)]
    variables = layout.service_environment() | {"DEVCLOUD_ARGV": "\n".join(files)}
    with contextlib.ExitStack() as undo:
        database.sql(f"CREATE DATABASE `{name}` CHARACTER SET utf8")
        undo.callback(database.sql, f"DROP DATABASE `{name}`")
        layout.run("heat", "heat-manage", *files, "db_sync")
        rabbitmqctl("add_vhost", name)
        undo.callback(rabbitmqctl, "delete_vhost", name)
        rabbitmqctl("set_permissions", "-p", name, "devcloud", ".*", ".*", ".*")

        def has_reported() -> bool:
            return bool(database.sql(f"SELECT id FROM `{name}`.service"))

        engine = server(["heat-engine", *files], has_reported, folder / "engine.log", variables)
        gunicorn = ["gunicorn", "--config", layout.RUNTIME / "devcloud_gunicorn.py"]
        gunicorn += ["--bind", f"127.0.0.1:{port}", "heat.wsgi.api:application"]
        api = server(gunicorn, lambda: _listens(port), folder / "heat-api.log", variables)
        broker = processes_of("rabbitmq")[0]
        yield url, [undo.enter_context(engine).pid, undo.enter_context(api).pid, broker.pid]
