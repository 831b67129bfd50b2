"""Records what a release stores, in `released/VERSION/`, for all later versions to open.

Run it in a checkout of the release, which need not have this file. It needs MariaDB:

    PYTHONPATH=. python -P PATH/TO/release.py VERSION

A released recording is never made again. It has two parts, `commands` and `service`, each with:

    store.sql      a dump of the SQLite store
    mariadb.sql    the tables that the release makes in MariaDB, and the locks of killed engines
    test-key       the store's key
    simulator.sql  a dump of the simulated cloud
    facts.json     by stack, its resources before the last operation and its objects in the cloud
    files/         of `commands` only: templates, saved plans, abandon files and a backup
"""

import contextlib
import functools
import json
import lzma
import os
import re
import sqlite3
import sys
import traceback
import unittest
from pathlib import Path

import mock

from heatlite.cli.main import run
from heatlite.scheduler import FakeClock, green
from heatlite.simulator import Simulator
from heatlite.simulator.transport import Transport
from heatlite.store.settings import StoreSettings
from heatlite.store.store import Store
from heatlite.testing import Crash
from tests import servers
from tests.integration.api.base import ServiceTest, hot
from tests.integration.cli.base import CommandTest, fake, volume

RELEASED = Path(__file__).resolve().parent / "released"
# The inputs of `released/0.1.0.sql`, which holds a store of the first revision and no cloud.
PROJECT_ID = "0123456789abcdef0123456789abcdef"
PASSWORD = "correct-horse-battery"
MEMBER = {
    "parameters": {"password": {"type": "string"}},
    "resources": {
        "salt": {"type": "OS::Heat::RandomString"},
        "login": {"type": "OS::Heat::Value", "properties": {"value": {"get_param": "password"}}},
    },
    "outputs": {"login": {"value": {"get_attr": ["login", "value"]}}},
}
GROUP = {
    "count": 2,
    "resource_def": {"type": "member.yaml", "properties": {"password": {"get_param": "password"}}},
}
NESTED = {
    "parameters": {"password": {"type": "string", "hidden": True}},
    "resources": {"group": {"type": "OS::Heat::ResourceGroup", "properties": GROUP}},
    "outputs": {"logins": {"value": {"get_attr": ["group", "login"]}}},
}
INPUTS = {"files": {"member.yaml": MEMBER}, "parameters": {"password": PASSWORD}}
VOLUME = {"resources": {"data": {"type": "OS::Cinder::Volume", "properties": {"size": 1}}}}

#: The start of 2024. A recording then lies far in the past, on whichever day it is tested.
_EPOCH = 1704067200
_KILLED = 137
_NEW_VOLUME = r"POST .*/volumes$"
_DELETED_VOLUME = r"DELETE .*/volumes/"


def after(name, resource):
    return resource | {"depends_on": name}


def server(user_data):
    properties = {"image": "cirros", "flavor": "m1.tiny", "user_data": user_data}
    return {"type": "OS::Nova::Server", "properties": properties | {"user_data_format": "RAW"}}


def pair():
    return {"first": volume(), "second": after("first", volume(size=2))}


def cloud_objects(simulator):
    """The volumes, servers and backups that exist, by id."""
    inventory = simulator.inventory()
    kinds = ("volumes", "servers", "backups")
    return {key: one | {"kind": kind} for kind in kinds for key, one in inventory[kind].items()}


@contextlib.contextmanager
def dying(moment, die, skip=0):
    """Call `die` right after the cloud call ("METHOD URL") or the commit of the event
    ("PATH STATE") that matches the pattern `moment`, once `skip` of them have passed."""
    send, write, seen = Transport.send, Store.write, []

    def note(line):
        if re.match(moment, line):
            seen.append(line)
            if len(seen) == skip + 1:
                die()

    def sending(transport, request, *args, **kwargs):
        reply = send(transport, request, *args, **kwargs)
        note(f"{request.method} {request.url}")
        return reply

    def writing(store, root, changes):
        write(store, root, changes)
        for event in changes.events:
            note(f"{event.path} {event.state}")

    with mock.patch.object(Transport, "send", sending), mock.patch.object(Store, "write", writing):
        yield seen


def dump(database):
    """As SQL, with the blobs that hold JSON left readable."""

    def readable(found):
        blob = bytes.fromhex(found[1])
        return "CAST('{}' AS BLOB)".format(blob.decode().replace("'", "''"))

    with contextlib.closing(sqlite3.connect(database)) as connection:
        return re.sub(r"X'(7B22[0-9A-F]*7D)'", readable, "\n".join(connection.iterdump()) + "\n")


class Recorder:
    """A mixin for the tests' base classes, which supply a folder and a fake clock."""

    part: str
    state: Path

    def __init__(self, version):
        super().__init__("record")
        self.out = RELEASED / version / self.part
        self.facts = {}

    def setUp(self):
        # A fake clock would never wait for the server to start.
        self.mariadb = servers.shared(self, servers.MariaDB)
        self.enterContext(mock.patch.object(FakeClock, "time", lambda c: _EPOCH + c.elapsed))
        super().setUp()
        self.out.mkdir(parents=True)

    def cloud(self):
        return contextlib.closing(Simulator(self.state / "simulator.db", now=self.clock.time))

    @contextlib.contextmanager
    def stack(self, name):
        """Notes the cloud objects that the block leaves behind as that stack's."""
        self.name, self.facts[name] = name, {}
        with self.cloud() as simulator:
            before = cloud_objects(simulator)
        yield
        # The cloud finishes what a killed engine has asked of it.
        self.clock.advance(600)
        with self.cloud() as simulator:
            self.facts[name]["objects"] = sorted(cloud_objects(simulator).keys() - before)

    def save(self):
        with self.cloud() as simulator:
            simulator.revoke_tokens()
        (self.out / "simulator.sql").write_text(dump(self.state / "simulator.db"))
        (self.out / "store.sql").write_text(dump(self.state / "heatlite.db"))
        (self.out / "test-key").write_bytes((self.state / "key").read_bytes())
        (self.out / "facts.json").write_text(json.dumps(self.facts, indent=1) + "\n")
        self.save_mariadb()

    def save_mariadb(self):
        """The other tables' rows are those of `store.sql`."""
        database, url = self.mariadb.new_database()
        backup, where = self.state / "copy", f"--state-dir={self.state}"
        self.assertEqual(0, run(["db", "backup", str(backup), where]))
        self.assertEqual(0, run(["db", "restore", str(backup), where, f"--database-url={url}"]))
        sql = functools.partial(self.mariadb.sql, database=database)
        with contextlib.closing(Store(self.state, StoreSettings(database_url=url))) as store:
            busy = "live_name IS NOT NULL AND status = 'IN_PROGRESS'"
            for project, name in sql(f"SELECT project, name FROM stacks WHERE {busy}"):
                self.assertTrue(store.within(project).lock(name).try_acquire())
            statements = [sql(f"SHOW CREATE TABLE {name}")[0][1] for [name] in sql("SHOW TABLES")]
            statements += [
                f"INSERT INTO owners VALUES {row}" for row in sql("SELECT * FROM owners")
            ]
        (self.out / "mariadb.sql").write_text("".join(f"{one};\n" for one in statements))


class Commands(Recorder, CommandTest):
    part = "commands"

    def record(self):
        self.state = self.folder / "state"
        self.state.mkdir()
        os.environ["OS_DEFAULT__STATE_DIR"] = str(self.state)
        self.template(pair(), "pair.yaml")
        self.template({"data": volume()}, "volume.yaml")
        self.template({"data": volume(), "server": server("one")}, "server-one.yaml")
        self.template({"data": volume(), "server": server("two")}, "server-two.yaml")
        self.record_kills()
        self.record_updates()
        self.record_plans()
        self.record_protection()
        self.record_snapshots()
        self.record_secrets()
        self.heatlite("db backup backup.db")
        backup = self.folder / "backup.db"
        backup.with_suffix(".db.xz").write_bytes(lzma.compress(backup.read_bytes()))
        backup.unlink()
        (self.out / "files").mkdir()
        for file in filter(Path.is_file, self.folder.iterdir()):
            (self.out / "files" / file.name).write_bytes(file.read_bytes())
        self.save()

    def do(self, line, status=0):
        """NAME stands for the stack that is being recorded."""
        return self.heatlite(f"{line.replace('NAME', self.name)} --simulate", status)

    def build(self, file, flags=""):
        self.do(f"apply NAME -t {file} {flags}")
        listed = self.do("resources NAME -f json").json
        ids = [[one["path"], one["physical_resource_id"]] for one in listed]
        self.facts[self.name]["resources"] = dict(ids)

    def kill(self, line, moment, skip=0):
        """Run the command in a process that ends at that moment with no clean-up."""
        if (child := os.fork()) == 0:
            try:
                with dying(moment, lambda: os._exit(_KILLED), skip):
                    self.do(line)
            except BaseException:
                traceback.print_exc()
            os._exit(0)
        self.assertEqual(_KILLED, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), line)

    def record_kills(self):
        with self.stack("creating"):
            self.kill("apply NAME -t pair.yaml", _NEW_VOLUME, skip=1)
        with self.stack("deleting"):
            self.build("pair.yaml")
            self.kill("delete NAME --yes", _DELETED_VOLUME)
        with self.stack("abandoning"):
            self.build("pair.yaml")
            self.kill("abandon NAME --output-file abandoning.json --yes", "second DELETE_COMPLETE")
        with self.stack("abandoned"):
            resources = {"db": {"type": "volume.yaml"}, "db.backup": volume(size=2)}
            resources["salt"] = {"type": "OS::Heat::RandomString"}
            outputs = {"salt": {"value": {"get_attr": ["salt", "value"]}}}
            self.template(resources, "abandoned.yaml", outputs=outputs)
            self.build("abandoned.yaml")
            self.facts[self.name]["salt"] = self.do("output NAME salt").stdout.strip()
            self.do("abandon NAME --output-file abandoned.json --yes")

    def record_updates(self):
        with self.stack("replacing"):
            self.build("server-one.yaml")
            self.kill("apply NAME -t server-two.yaml --yes", r"POST .*/servers$")
        with self.stack("failed"):
            broken = {"data": volume(), "server": server("two")}
            self.template(broken | {"bad": after("server", fake(fail=True))}, "broken.yaml")
            self.build("server-one.yaml")
            self.do("apply NAME -t broken.yaml --yes", status=1)
        with self.stack("moving"):
            self.template({"old.disk": volume()}, "unmoved.yaml")
            moved = {"db": {"type": "volume.yaml"}, "logs": after("db", volume(size=2))}
            self.template(moved, "moved.yaml")
            self.write("moves.yaml", {"db.data": "old.disk"})
            self.build("unmoved.yaml")
            self.kill("apply NAME -t moved.yaml --moves moves.yaml", _NEW_VOLUME)
        with self.stack("rolling"):
            member = volume(size={"get_param": "size"})
            group = {
                "type": "OS::Heat::ResourceGroup",
                "properties": {"count": 2, "resource_def": member},
                "update_policy": {"rolling_update": {"max_batch_size": 1, "min_in_service": 2}},
            }
            self.template({"group": group}, "group.yaml", parameters={"size": {"type": "number"}})
            self.build("group.yaml", "-P size=1")
            self.do("protect NAME")
            self.kill("apply NAME -t group.yaml -P size=2", r"group\.0 UPDATE_COMPLETE")

    def record_plans(self):
        with self.stack("planned"):
            self.build("server-one.yaml")
            self.do("plan NAME -t server-two.yaml --out planned.plan")
        with self.stack("begun"):
            self.build("server-one.yaml")
            self.do("plan NAME -t server-two.yaml --out begun.plan")
            self.kill("apply NAME --plan begun.plan", r"POST .*/servers$")

    def record_protection(self):
        nothing, nested = {"type": "OS::Heat::None"}, {"type": "inner.yaml"}
        self.template({"data": nothing, "logs": nothing}, "inner.yaml")
        self.template({"data": nothing, "logs": nothing}, "other.yaml")
        resources = dict.fromkeys(("cache", "db.backup", "db.data"), nothing)
        self.template(resources | {"db": nested, "web.v1": {"type": "other.yaml"}}, "dotted.yaml")
        for name, lines in {
            "excepted": ("+", "-db", "+db.logs", "-web.v1.logs"),
            "chosen": ("+db", "-db.logs", "+web.v1"),
            "ambiguous": ("+db.data",),
        }.items():
            with self.stack(name):
                self.build("dotted.yaml")
                for line in lines:
                    self.do(f"{'protect' if line[0] == '+' else 'unprotect'} NAME {line[1:]}")

    def record_snapshots(self):
        for name, dotted in (("saved", "db.backup"), ("twins", "db.data")):
            with self.stack(name):
                resources = {"db": {"type": "volume.yaml"}, dotted: volume(size=2)}
                self.template(resources, f"{name}.yaml")
                self.build(f"{name}.yaml")
                self.do("snapshot create NAME --name v1.0")
                if name == "saved":
                    self.template(resources | {"later": volume(size=3)}, "later.yaml")
                    self.do("apply NAME -t later.yaml")
        with self.stack("restoring"):
            ends = {"instance_uuid": {"get_resource": "server"}}
            ends["volume_id"] = {"get_resource": "data"}
            link = {"type": "OS::Cinder::VolumeAttachment", "properties": ends}
            self.template({"data": volume(), "server": server("one"), "link": link}, "linked.yaml")
            self.build("linked.yaml")
            self.do("snapshot create NAME --name v1.0")
            self.kill("snapshot restore NAME v1.0 --yes", r"POST .*/backups/.*/restore$")

    def record_secrets(self):
        def value(text):
            return {"type": "OS::Heat::Value", "properties": {"value": text}}

        password, salt = {"get_param": "password"}, {"get_attr": ["salt", "value"]}
        resources = {
            "salt": {"type": "OS::Heat::RandomString"},
            "login": value({"list_join": [":", ["admin", password]]}),
            "salted": value(salt),
            "hash": value({"digest": ["sha256", password]}),
        }
        with self.stack("secretive"):
            outputs = {"salt": {"value": salt}}
            self.template(
                resources, "secrets.yaml", parameters=NESTED["parameters"], outputs=outputs
            )
            self.build("secrets.yaml", f"-P password={PASSWORD}")
            self.facts[self.name]["salt"] = self.do("output NAME salt").stdout.strip()


class Service(Recorder, ServiceTest):
    part = "service"

    def setUp(self):
        def on_file(**options):
            simulator = Simulator(self.folder / "simulator.db", **options)
            # keystonemiddleware compares a token's expiry with the real time.
            simulator.knobs.token_lifetime = 50 * 365 * 24 * 3600
            return simulator

        self.enterContext(mock.patch("tests.integration.api.base.Simulator", on_file))
        # Or each new service would finish what the one before it has left.
        self.enterContext(mock.patch("heatlite.api.dispatcher.Dispatcher.take_up_strays"))
        self.enterContext(mock.patch("heatlite.api.app.log_failure"))
        green.hub().set_timer_exceptions(False)
        super().setUp()
        self.state = self.folder

    def build(self, resources):
        url = self.demo.create(hot(resources), self.name)
        ids = {name: one["physical_resource_id"] for name, one in self.demo.resources(url).items()}
        self.facts[self.name]["resources"] = ids
        return url

    def kill(self, method, path, body, moment, skip=0):
        def die():
            self.fuse.arm(0)
            raise Crash

        with dying(moment, die, skip) as seen:
            with contextlib.suppress(Crash):
                self.demo.request(method, path, body)
            green.pause(30)
        self.assertGreater(len(seen), skip, self.name)
        self.restart()

    def create(self, body, moment, skip=0):
        self.kill("POST", "/stacks", body | {"stack_name": self.name}, moment, skip)

    def record(self):
        with self.stack("creating"):
            self.create({"template": hot(pair())}, _NEW_VOLUME, skip=1)
        with self.stack("updating"):
            url = self.build({"kept": volume(), "old": volume(size=2)})
            body = {"template": hot({"kept": volume(), "new": volume(size=3)})}
            self.kill("PUT", url, body, _NEW_VOLUME)
        with self.stack("adopting"):
            url = self.build({"first": volume(), "db.backup": after("first", volume(size=2))})
            data = self.demo.request("DELETE", f"{url}/abandon", expect=200).text
            self.create({"adopt_stack_data": data}, r"first \w+_COMPLETE")
        with self.stack("deleting"):
            self.kill("DELETE", self.build(pair()), None, _DELETED_VOLUME)
        with self.stack("snapshotting"):
            url = self.build({"db.backup": volume()})
            self.kill("POST", f"{url}/snapshots", {"name": "v1.0"}, r"POST .*/backups$")
        with self.stack("paused"):
            hooks = {"resource_registry": {"resources": {"db.backup": {"hooks": "pre-create"}}}}
            body = {"template": hot({"db.backup": volume()}), "environment": hooks}
            self.demo.begin(name=self.name, **body)
            green.pause(30)
            self.fuse.arm(0)
            self.restart()
        failing = {"kept": volume(), **pair(), "bad": after("second", fake(fail=True))}
        body = {"template": hot(failing), "disable_rollback": False}
        with self.stack("failing"):
            self.kill("PUT", self.build({"kept": volume()}), body, _NEW_VOLUME)
        with self.stack("undoing"):
            self.create(body, _DELETED_VOLUME)
        with self.stack("reverting"):
            self.kill("PUT", self.build({"kept": volume()}), body, _DELETED_VOLUME)
        with self.stack("protected"):
            url = self.build({"kept": volume()})
            where = [f"--project={self.demo.project}", f"--state-dir={self.state}"]
            self.assertEqual(0, run(["protect", self.name, *where]))
            self.kill("PUT", url, body, _DELETED_VOLUME)
        self.save()


if __name__ == "__main__":
    recorders = unittest.TestSuite([Commands(sys.argv[1]), Service(sys.argv[1])])
    result = unittest.TextTestRunner().run(recorders)
    sys.exit(not result.wasSuccessful() or bool(result.skipped))
