"""What the load balancer and the database give their servers, run by the real programs."""

import contextlib
import getpass
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import requests
import testtools

from heatlite.testing import Lab
from tests.functional.base import wait_for
from tests.integration.resources.appliance_base import (
    balancer,
    database,
    guest_files,
    health_check,
    listener,
    server_of,
)
from tests.loopback import served
from tests.servers import free_port
from tests.unit.engine.base import ref, server, stack

PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])


class ProgramTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.dict(os.environ, PATH=PATH))

    def require(self, *programs):
        for program in programs:
            if not shutil.which(program):
                self.skipTest(f"needs the program {program}")

    def write(self, name, text):
        (self.folder / name).write_text(text, "utf-8")
        return self.folder / name

    def call(self, *command, check=True, **options):
        done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        self.assertFalse(check and done.returncode, done.stderr)
        return done

    def start(self, *command):
        log = self.enterContext(open(self.folder / "log", "w"))
        process = subprocess.Popen(command, stdout=log, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        return process


class HaproxyTest(ProgramTest):
    """Each member's address stands for a web server on loopback, which answers with its name."""

    def setUp(self):
        super().setUp()
        self.require("haproxy")
        self.metadata, self.checked, self.sick, self.places = {}, set(), set(), {}
        self.port = free_port()
        self.metadata_url = self.enterContext(served(self.metadata_service))
        self.http = self.enterContext(requests.Session())
        self.http.trust_env = False

    def metadata_service(self, environ, start_response):
        start_response("200 OK", [])
        return [json.dumps({"meta": self.metadata}).encode()]

    def web_server(self, name):
        def application(environ, start_response):
            is_check = environ["PATH_INFO"] != "/"
            if is_check:
                self.checked.add(environ["PATH_INFO"])
            start_response("500 Sick" if is_check and name in self.sick else "200 OK", [])
            return [name.encode()]

        return self.enterContext(served(application)).removeprefix("http://")

    def build(self, *member_lists, protocol="HTTP", **properties):
        """The balancer's metadata for each list of members."""
        found, servers = [], {name: server() for name in "abc"}
        with Lab() as lab:
            for names in member_lists:
                lb = balancer(
                    Listeners=[listener(self.port, 8080, protocol)],
                    Instances=[ref(name) for name in names],
                    **properties,
                )
                self.assertFalse(lab.apply(stack(lb=lb, **servers)).failed)
                found.append(dict(server_of(lab, "lb")["metadata"]))
            self.agent = self.write("agent", guest_files(server_of(lab, "lb"))["follow-metadata"])
            addresses = {}
            for name in servers:
                record = lab.simulator.inventory()["servers"][lab.resources()[name].physical_id]
                addresses[name] = record["addresses"]["private"][0]["addr"]
        self.places = {f"{addresses[name]}:8080": self.web_server(name) for name in servers}
        return found

    def follow(self, metadata):
        """Run the guest's agent, and give the configuration if it asked for a reload."""
        self.metadata, reloaded = metadata, self.folder / "reloaded"
        reloaded.unlink(missing_ok=True)
        given = self.folder / "haproxy.cfg"
        self.call(sys.executable, self.agent, self.metadata_url, given, "cp", given, reloaded)
        if not reloaded.exists():
            return None
        changes = self.places | {
            "bind :": "bind 127.0.0.1:",
            " port 8080": "",
            "  user haproxy\n  group haproxy\n": "  maxconn 20\n  nbthread 1\n",
        }
        text = reloaded.read_text()
        for old, new in changes.items():
            text = text.replace(old, new)
        for line in text.splitlines():
            if line.startswith("  server "):
                self.assertIn(" 127.0.0.1:", line)
        return self.write("local.cfg", text)

    def answers(self):
        with contextlib.suppress(requests.ConnectionError):
            url, headers = f"http://127.0.0.1:{self.port}/", {"Connection": "close"}
            return "".join(sorted(self.http.get(url, headers=headers).text for _ in range(4)))

    def test_it_balances_over_the_members_and_reloads_once_for_a_change(self):
        first, second = self.build("ab", "bc", protocol="TCP")
        haproxy = self.start("haproxy", "-W", "-f", self.follow(first))
        wait_for(lambda: self.answers() == "aabb", "the answers")
        self.assertIsNone(self.follow(first))
        self.assertIsNotNone(self.follow(second))
        haproxy.send_signal(signal.SIGUSR2)
        wait_for(lambda: self.answers() == "bbcc", "the answers")
        self.assertIsNone(self.follow(second))

    def test_the_health_check_takes_a_member_out_and_its_path_stays_text(self):
        path = '/it\'s "$HOME" %[src] #\\\n  disabled'
        (metadata,) = self.build("ab", HealthCheck=health_check(f"HTTP:8080{path}"))
        self.start("haproxy", "-f", self.follow(metadata))
        wait_for(lambda: self.answers() == "aabb", "the answers")
        self.sick.add("a")
        wait_for(lambda: self.answers() == "bbbb", "the answers")
        self.assertEqual({path}, self.checked)

    def test_it_accepts_every_kind_of_health_check_and_no_members(self):
        for target in ("TCP:81", "SSL:443", "HTTPS:443/a?b=c"):
            for metadata in self.build("", HealthCheck=health_check(target)):
                self.assertIsNotNone(self.follow(metadata))


class MariadbTest(ProgramTest):
    def files(self, **properties):
        with Lab() as lab:
            self.assertFalse(lab.apply(stack(db=database(**properties))).failed)
            return guest_files(server_of(lab, "db"))

    def client(self, *options, **keywords):
        command = ("mariadb", "--no-defaults", "--batch", "--raw", "--skip-column-names")
        return self.call(*command, *options, **keywords)

    def test_it_comes_up_with_the_database_and_user_whose_names_stay_text(self):
        self.require("mariadbd", "mariadb", "mariadb-install-db")
        port, me = free_port(), getpass.getuser()
        name, user = "a_b`; DROP DATABASE sys; -- é", "o'\"`\\! $(id) {user}"
        password = "';\\\n\"$x ☃ -- "
        files = self.files(DBName=name, MasterUsername=user, MasterUserPassword=password, Port=port)

        local = [f"--datadir={self.folder}/data", f"--user={me}", "--innodb-log-file-size=4M"]
        self.call("mariadb-install-db", "--no-defaults", "--skip-test-db", *local)
        settings = self.write("my.cnf", files["90-endpoint.cnf"])
        own_socket = f"--socket={self.folder}/socket"
        local += [own_socket, f"--pid-file={self.folder}/pid", "--bind-address=127.0.0.1"]
        self.start("mariadbd", f"--defaults-file={settings}", *local)

        def administer(sql, **options):
            return self.client(own_socket, f"--user={me}", "--binary-mode", input=sql, **options)

        def ask(user, password, sql):
            where = ("--host=127.0.0.1", f"--port={port}", "--default-character-set=utf8mb4")
            login = (f"--user={user}", f"--password={password}", f"--database={name}")
            done = self.client(*where, *login, input=sql, check=False)
            return done.stdout.splitlines() or done.stderr

        wait_for(lambda: administer("DO 0", check=False).returncode == 0, "the server")
        administer(files["database.sql"])
        # A name that the first would match, if it were taken for a pattern.
        administer("SET NAMES utf8mb4; CREATE DATABASE `aXb``; DROP DATABASE sys; -- é`")
        work = "CREATE TABLE t (n INT); INSERT t VALUES (7); SELECT CURRENT_USER; SHOW DATABASES"
        self.assertEqual([f"{user}@%", name, "information_schema"], ask(user, password, work))
        self.assertIn("Access denied", ask(user, "wrong", "SELECT 1"))

        # As after a rebuild with another account.
        administer(self.files(DBName=name)["database.sql"])
        self.assertEqual(["7"], ask("owner", "first-password", "SELECT n FROM t"))
        self.assertIn("Access denied", ask(user, password, "SELECT 1"))

    def test_the_report_says_how_the_setup_ended(self):
        # In place of curl, print its last argument.
        curl = 'curl() { for last; do :; done; echo "$last"; }\n'
        script = self.write("report", curl + self.files()["report"])
        for command, status in {"true": "SUCCESS", "false": "FAILURE"}.items():
            self.assertEqual(status, json.loads(self.call("sh", script, command).stdout)["status"])

    def test_only_a_blank_disk_is_formatted(self):
        self.require("blkid", "mkfs.ext4")
        files = self.files()
        self.call("sh", "-n", self.write("set-up", files["set-up-database"]))
        script, disk = self.write("format", files["format-if-blank"]), self.write("disk", "")
        os.truncate(disk, 4 * 2**20)
        self.call("sh", script, disk)
        formatted = disk.read_bytes()
        self.assertIn('TYPE="ext4"', self.call("blkid", "--probe", disk).stdout)
        self.call("sh", script, disk)
        self.assertTrue(formatted == disk.read_bytes())
