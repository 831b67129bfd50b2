"""Each scenario builds a stack through a service on the simulator, and boots one of its servers.

The file's name keeps it out of stestr's discovery: `tox -e guest` runs it.
"""

import base64
import contextlib
import http.server
import json
import threading
import time

import pymysql
import requests
from testtools.content import text_content

from heatlite.simulator import Simulator
from tests.acceptance.guest import image
from tests.acceptance.guest.machine import (
    LOOPBACK,
    METADATA_PORT,
    PROGRAM_PORT,
    SERVICE_PORT,
    Machine,
    instance_metadata,
)
from tests.functional.base import FunctionalTest
from tests.integration.resources.appliance_base import balancer, database, health_check, listener
from tests.integration.resources.heat_base import attr, resource, template
from tests.unit.engine.base import ref, server

#: Seconds for any one thing, on a slow and busy machine.
PATIENCE = 1800
METADATA_ADDRESS = "169.254.169.254"


class GuestTest(FunctionalTest):
    def setUp(self):
        super().setUp()
        self.image, self.machine, self.stack_url = image.build(), None, None
        self.cloud = self.enterContext(
            contextlib.closing(Simulator(self.folder / "cloud/simulator.db"))
        )
        url = self.cloud_region.config["auth"]["auth_url"].partition("/identity")[0]
        options = "[appliances]\nimage = cirros\nbalancer_flavor = m1.tiny\n"
        file = self.write("heatlite.conf", self.cloud.service_config(url) + options)
        self.start("serve", "--config-file", file, "--port", SERVICE_PORT).wait_for("is served")
        self.http = self.enterContext(requests.Session())
        self.http.trust_env = False

    def ask(self, method, url, **body):
        headers = {"X-Auth-Token": self.connection.auth_token}
        reply = self.http.request(method, url, headers=headers, json=body or None, timeout=PATIENCE)
        self.assertTrue(reply.ok, reply.text)
        return reply

    def submit(self, document):
        """Create the stack or update it, without waiting."""
        document = {"heat_template_version": "2021-04-16", **document}
        if self.stack_url:
            self.ask("PUT", self.stack_url, template=document)
        else:
            url = f"http://{LOOPBACK}:{SERVICE_PORT}/v1/{self.cloud.project_id}/stacks"
            reply = self.ask("POST", url, stack_name="test", template=document)
            self.stack_url = reply.headers["Location"]

    def stack(self):
        stack = self.ask("GET", self.stack_url).json()["stack"]
        self.assertNotIn("FAILED", stack["stack_status"], stack["stack_status_reason"])
        return stack

    def outputs(self, action):
        """Wait until the action is complete, and return the stack's outputs."""
        self.eventually(lambda: self.stack()["stack_status"] == f"{action}_COMPLETE")
        return {one["output_key"]: one["output_value"] for one in self.stack()["outputs"]}

    def eventually(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline, "it never came true")
            self.assertTrue(self.machine is None or self.machine.is_running, "QEMU has ended")
            time.sleep(2)
        return result

    def boot(self, program_port=None):
        """Boot the server for which the stack has begun to wait, and return Nova's record of it."""

        def is_waiting():
            self.stack()
            listed = self.ask("GET", f"{self.stack_url}/resources?nested_depth=2").json()
            reasons = (one["resource_status_reason"] for one in listed["resources"])
            return any("waiting for a signal" in reason for reason in reasons)

        def active_server():
            servers = self.cloud.inventory()["servers"].values()
            return next((s for s in servers if s["user_data"] and s["status"] == "ACTIVE"), None)

        self.eventually(is_waiting)
        record = self.eventually(active_server)
        for line in base64.b64decode(record["user_data"]).decode().splitlines():
            # The image overrides this one variable.
            self.assertTrue(METADATA_ADDRESS not in line or "METADATA_URL=" in line, line)
        self.assertIn("IN_PROGRESS", self.stack()["stack_status"])
        self.machine = Machine(self.image, record, self.folder, program_port)
        self.addCleanup(self.power_off)
        return record

    def power_off(self):
        if machine := self.machine:
            self.machine = None
            machine.close()
            self.addDetailUniqueName("console", text_content(machine.console))
            self.assertNotIn(METADATA_ADDRESS, machine.console)


class AgentTest(GuestTest):
    def document(self, name):
        script = '#!/bin/sh\nSIGNAL --data-binary "{\\"data\\": \\"$(uname)\\"}"\n'
        signal = {"template": script, "params": {"SIGNAL": attr("handle", "curl_cli")}}
        resources = {
            "handle": resource("OS::Heat::WaitConditionHandle"),
            "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=PATIENCE),
            "server": server(user_data_format="SOFTWARE_CONFIG", user_data={"str_replace": signal}),
            "config": resource(
                "OS::Heat::SoftwareConfig",
                group="script",
                config='#!/bin/sh\nprintf "$deploy_action"\nprintf "$name" | rev >$heat_outputs_path.back',
                inputs=[{"name": "name"}],
                outputs=[{"name": "back"}],
            ),
            "run": resource(
                "OS::Heat::SoftwareDeployment",
                server=ref("server"),
                config=ref("config"),
                input_values={"name": name},
            ),
        }
        answers = [attr("run", "deploy_stdout"), attr("run", "back")]
        return template(resources, signals=attr("wait", "data"), run=answers)

    def test_a_wait_condition_is_answered_and_a_deployment_returns_its_output(self):
        self.submit(self.document("stressed"))
        self.boot()
        outputs = self.outputs("CREATE")
        self.assertEqual({"1": "Linux"}, json.loads(outputs["signals"]))
        self.assertEqual(["CREATE", "desserts"], outputs["run"])
        self.submit(self.document("drawer"))
        self.assertEqual(["UPDATE", "reward"], self.outputs("UPDATE")["run"])


class DatabaseTest(GuestTest):
    def query(self, password, *statements):
        login = {"user": "owner", "password": password, "database": "shop", "autocommit": True}
        with pymysql.connect(host=LOOPBACK, port=PROGRAM_PORT, connect_timeout=120, **login) as db:
            cursor = db.cursor()
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def test_it_accepts_its_login_once_complete_and_keeps_its_data_through_a_new_password(self):
        self.submit(template({"db": database(MasterUserPassword="first")}))
        self.boot(3306)
        self.outputs("CREATE")
        self.query("first", "CREATE TABLE t (n INT)", "INSERT t VALUES (7)")
        self.power_off()

        self.submit(template({"db": database(MasterUserPassword="second", Port="3307")}))
        self.boot(3307)
        self.outputs("UPDATE")
        self.assertEqual(((7,),), self.query("second", "SELECT n FROM t"))
        refusal = self.assertRaises(pymysql.OperationalError, self.query, "first")
        self.assertIn("Access denied", str(refusal))


class BalancerTest(GuestTest):
    def document(self, size):
        launch = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
        check = health_check("HTTP:8080/", Interval=20, Timeout=20, UnhealthyThreshold=5)
        resources = {
            "network": resource("OS::Neutron::Net"),
            # The guest stands in for every address of this subnet.
            "subnet": resource("OS::Neutron::Subnet", network=ref("network"), cidr="192.0.2.0/24"),
            "lb": balancer(Listeners=[listener(81)], HealthCheck=check, Subnets=[ref("subnet")]),
            "launch": resource("AWS::AutoScaling::LaunchConfiguration", **launch),
            "group": resource(
                "AWS::AutoScaling::AutoScalingGroup",
                AvailabilityZones=["nova"],
                LaunchConfigurationName=ref("launch"),
                LoadBalancerNames=[ref("lb")],
                VPCZoneIdentifier=[ref("subnet")],
                MinSize=size,
                MaxSize=size,
            ),
        }
        return template(resources, members=attr("group", "InstanceList"))

    def serve_metadata(self, server_id):
        """Stand in for Nova's metadata service."""
        compute = self.connection.compute

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(
                    json.dumps(instance_metadata(compute.get_server(server_id))).encode()
                )

            def log_message(self, *arguments):
                pass

        service = self.enterContext(http.server.HTTPServer((LOOPBACK, METADATA_PORT), Handler))
        threading.Thread(target=service.serve_forever, daemon=True).start()
        self.addCleanup(service.shutdown)

    def answers(self):
        url, headers = f"http://{LOOPBACK}:{PROGRAM_PORT}/", {"Connection": "close"}
        return {self.http.get(url, headers=headers, timeout=120).text for _ in range(4)}

    def test_it_listens_once_complete_and_takes_up_a_new_member(self):
        self.submit(self.document(1))
        self.serve_metadata(self.boot(81)["id"])
        first = {self.outputs("CREATE")["members"]}
        # `answers` raises if nothing listens, so the balancer must be up at once.
        self.eventually(lambda: self.answers() == first)
        self.submit(self.document(2))
        both = set(self.outputs("UPDATE")["members"].split(","))
        self.assertEqual(1, len(both - first))
        self.eventually(lambda: self.answers() == both)
