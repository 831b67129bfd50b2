import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from heatlite.simulator import Timings
from tests.unit.simulator.base import SimulatorTest, User

_WRITER = """
import os, signal, sys
from heatlite.simulator import Simulator
assert not [m for m in sys.modules if m.startswith(("eventlet", "heatlite.")) and "simul" not in m]
simulator = Simulator(sys.argv[1])
for number in range(40):
    simulator.add("network", f"{sys.argv[2]}{number}")
os.kill(os.getpid(), signal.SIGKILL)
"""


class FileTest(SimulatorTest):
    def setUp(self):
        super().setUp()
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "cloud.db"

    def test_work_goes_on_while_nobody_has_the_file_open(self):
        first = self.open(self.path)
        server_id = User(first).ask_for_server().json()["server"]["id"]
        first.close()
        second = self.open(self.path)
        self.assertEqual("BUILD", second.inventory()["servers"][server_id]["status"])
        self.wait(Timings().boot)
        self.assertEqual("ACTIVE", second.inventory()["servers"][server_id]["status"])

    def test_processes_share_a_file_and_lose_nothing_when_killed(self):
        writers = [subprocess.Popen([sys.executable, "-c", _WRITER, self.path, n]) for n in "ab"]
        self.assertEqual([-signal.SIGKILL] * 2, [writer.wait() for writer in writers])
        ranges = [
            subnet["cidr"] for subnet in User(self.open(self.path)).get("neutron", "/subnets")
        ]
        self.assertEqual((82, 82), (len(ranges), len(set(ranges))))

    def test_a_file_is_one_project_and_only_its_owner_reads_it(self):
        project_id = self.open(self.path).project_id
        self.assertEqual(project_id, self.open(self.path).project_id)
        self.assertNotEqual(project_id, self.open(self.path.with_name("other")).project_id)
        self.assertRaises(ValueError, self.open, self.path, project_id="another")
        self.assertEqual(0o600, self.path.stat().st_mode & 0o777)

    def test_a_chosen_project_id_is_in_the_token(self):
        token = User(self.open(project_id="chosen")).login.json()["token"]
        self.assertEqual("chosen", token["project"]["id"])


class OwnerTest(SimulatorTest):
    def test_the_inventory_holds_only_what_users_made(self):
        self.simulator.invent("network", "made-up")
        self.assert_empty()
        server_id, volume_id = self.server(user_data="aGk="), self.volume()
        self.user.attach(server_id, volume_id)
        counts = {kind: len(held) for kind, held in self.simulator.inventory().items() if held}
        self.assertEqual({"servers": 1, "ports": 1, "volumes": 1, "attachments": 1}, counts)
        self.assertEqual("aGk=", self.held("servers")[server_id]["user_data"])
        self.user.call("nova", "DELETE", f"/servers/{server_id}")
        self.wait()
        self.user.call("cinder", "DELETE", f"/volumes/{volume_id}")
        self.wait()
        self.assert_empty()

    def test_what_is_invented_is_made_once_and_can_be_used(self):
        nouns = (
            "image",
            "flavor",
            "key pair",
            "network",
            "subnet",
            "security group",
            "volume type",
        )
        self.assertTrue(all(self.simulator.invent(noun, "x") for noun in nouns * 2))
        self.assertFalse(self.simulator.invent("teapot", "x"))
        [image], [network], [subnet] = (
            self.user.get(service, f"/{kind}?name=x")
            for service, kind in (
                ("glance", "images"),
                ("neutron", "networks"),
                ("neutron", "subnets"),
            )
        )
        port = {"network_id": network["id"], "fixed_ips": [{"subnet_id": subnet["id"]}]}
        self.assertEqual(
            201, self.user.call("neutron", "POST", "/ports", {"port": port}).status_code
        )
        server_id = self.server(imageRef=image["id"], key_name="x", security_groups=[{"name": "x"}])
        self.assertEqual(["private"], list(self.held("servers")[server_id]["addresses"]))
        volume_id = self.volume(volume_type="x")
        self.assertEqual("x", self.held("volumes")[volume_id]["volume_type"])

    def test_an_invented_id_is_an_id(self):
        image_id = "11111111-1111-4111-8111-111111111111"
        self.simulator.invent("image", image_id)
        self.assertEqual(200, self.user.call("glance", "GET", f"/images/{image_id}").status_code)

    def test_namesakes_can_be_added_and_removed(self):
        twin = self.simulator.add("image", "cirros", min_disk=5)
        self.assertEqual([5, 0], [one["min_disk"] for one in self.user.get("glance", "/images")])
        self.simulator.remove("images", twin["id"])
        self.assertEqual(1, len(self.user.get("glance", "/images")))

    def test_a_status_that_is_set_stays(self):
        server_id = self.user.ask_for_server().json()["server"]["id"]
        self.simulator.set("servers", server_id, status="ERROR", fault={"message": "broken"})
        self.wait()
        server = self.user.get("nova", f"/servers/{server_id}")
        self.assertEqual(("ERROR", "broken"), (server["status"], server["fault"]["message"]))

    def test_tokens_expire_and_can_be_revoked(self):
        self.simulator.knobs.token_lifetime = 60
        brief = User(self.simulator)
        self.wait(61)
        self.assertEqual(401, brief.call("nova", "GET", "/servers").status_code)
        self.assertEqual(200, self.user.call("nova", "GET", "/servers").status_code)
        self.simulator.revoke_tokens()
        self.assertEqual(401, self.user.call("nova", "GET", "/servers").status_code)

    def test_a_service_can_be_left_out_of_the_catalog(self):
        def services():
            return {s["type"] for s in User(self.simulator).login.json()["token"]["catalog"]}

        usual = services()
        self.simulator.knobs.absent.add("network")
        self.assertEqual({"network"}, usual ^ services())


class CostTest(SimulatorTest):
    def test_the_work_of_a_write_does_not_grow_with_the_cloud(self):
        def instructions_of_one_more():
            counted = []
            database.set_progress_handler(lambda: counted.append(1), 1)
            server_id = self.server()
            self.user.attach(server_id, self.volume())
            self.wait()
            self.user.call("nova", "DELETE", f"/servers/{server_id}")
            self.wait()
            self.user.get("nova", "/limits")
            database.set_progress_handler(None, 1)
            return len(counted)

        database = self.simulator._state._database
        self.simulator.knobs.quotas.update(instances=100, volumes=100, port=100)
        instructions_of_one_more()
        alone = instructions_of_one_more()
        for _ in range(40):
            self.user.attach(self.server(), self.volume())
        self.wait()
        self.user.get("nova", "/limits")
        self.assertLess(instructions_of_one_more(), alone * 1.02)
