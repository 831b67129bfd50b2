"""Agents that Heat has set up, after their stack has been imported into the service."""

import json

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import simulated
from heatlite.engine import Destination, Engine, Requester, Stacks
from heatlite.engine.migrate import agents
from heatlite.errors import Refused
from heatlite.template.definition import Definition
from tests.integration.api.base import URL, hot
from tests.integration.api.guest_base import GuestTest, deploying, server
from tests.integration.cli import heat_stub

SERVICE = Destination(URL, True)
KEY = {
    "metadata_url": f"{URL}/v1/",
    "stack_name": "s",
    "access_key_id": "heats-key",
    "secret_access_key": "heats-secret",
}


class ImportedAgentTest(GuestTest):
    def imported(self, template, collector, settings):
        """Return the stack's path. `self.warnings` has what the import said."""
        built = self.demo.create(hot({"server": server()}), "old")
        ids = dict.fromkeys(template["resources"], "heats-id")
        ids["server"] = self.resource(built, "server")["physical_resource_id"]
        self.demo.request("DELETE", f"{built}/abandon", expect=200)
        self.until(lambda: not self.demo.get("/stacks")["stacks"])
        self.heat = heat = heat_stub.HeatStub("s", template, ids)
        self.enterContext(heat.serving())
        heat.attributes["deployment"] = {"show": {"config_id": "first", "output_values": {}}}
        heat.metadata["server"] = {
            "os-collect-config": {"collectors": ["ec2", collector], collector: settings},
            "deployments": [
                {
                    "id": "first",
                    "name": "first",
                    "inputs": [{"name": "deploy_action", "value": "CREATE"}],
                }
            ],
        }
        cloud = Cloud(lambda: simulated(self.simulator.cloud_config(), self.simulator.transport()))
        self.stacks = Stacks(Engine(self.service.store.within(self.demo.project), cloud))
        self.warnings, user = [], Requester()
        user.warn = self.warnings.append
        self.stacks.import_from_heat("s", Definition("", {}), heat_stub.URL, False, user, SERVICE)
        return f"/stacks/s/{heat.stacks[''][1]}"

    def check_next_deployment(self, stack, template, settings):
        self.assertEqual([], self.warnings)
        self.assertEqual(["first"], [one["id"] for one in self.poll(settings)["deployments"]])
        template["resources"]["config"]["properties"]["config"] = "false"
        self.demo.request("PUT", stack, {"template": template}, 202)
        self.answer(*self.take(settings, "UPDATE"), result="second")
        self.demo.wait(stack, "UPDATE_COMPLETE")
        self.assertEqual({"result": "second"}, self.demo.outputs(stack))
        self.assertEqual(1, len(self.poll(settings)["deployments"]))

    def test_heats_key_gets_the_next_deployment_and_a_key_of_the_service(self):
        stack = self.imported(template := deploying(), "cfn", KEY)
        self.check_next_deployment(stack, template, KEY)
        own = self.poll(KEY)["os-collect-config"]["cfn"]
        self.assertNotEqual(KEY["access_key_id"], own["access_key_id"])
        self.assertEqual(self.poll(KEY), self.poll(own))

    def test_heats_key_opens_only_its_own_server(self):
        self.imported(deploying(), "cfn", KEY)
        self.demo.create(hot({"server": server()}), "other")
        self.describe(KEY, "config", expect=403)
        for wrong in ("secret_access_key", "access_key_id", "stack_name"):
            self.describe(KEY | {wrong: "other"}, expect=403)

    def heats_login(self, name):
        domain, password = self.service.domain, "heats-password"
        return domain.issue(name, password) | domain.login_settings | {"password": password}

    def test_heats_record_is_retired_only_after_the_agent_has_moved_to_a_login_of_the_service(self):
        stack = self.imported(deploying("POLL_SERVER_HEAT"), "heat", login := self.heats_login("a"))
        settings = login | {"stack_id": stack.removeprefix("/stacks/"), "resource_name": "server"}
        own = self.poll(settings)["os-collect-config"]["heat"]
        self.assertIn(
            "agent of server", str(self.assertRaises(Refused, self.stacks.retire_in_heat, "s"))
        )
        self.service.domain.delete("a")
        self.assertEqual(own, self.poll(own)["os-collect-config"]["heat"])
        self.stacks.retire_in_heat("s")
        self.assertEqual([""], self.heat.abandoned)
        self.demo.delete(stack)
        self.assertEqual({}, self.leaks())

    def test_heats_user_gets_the_next_deployment_and_nothing_else(self):
        login, stranger = self.heats_login("a"), self.heats_login("b")
        stack = self.imported(template := deploying("POLL_SERVER_HEAT"), "heat", login)
        settings = login | {"stack_id": stack.removeprefix("/stacks/"), "resource_name": "server"}
        self.check_next_deployment(stack, template, settings)
        # Like any user of another project, they are not even told that the stack exists.
        self.log_in(login).get(f"{stack}/resources/config/metadata", expect=404)
        self.log_in(stranger).get(f"{stack}/resources/server/metadata", expect=404)

    def test_an_update_tells_of_heats_record_until_the_service_has_its_endpoint(self):
        stack = self.imported(template := deploying(), "cfn", KEY)
        for revision in ("unknown", "heatlite 1.0"):
            self.heat.revision = revision
            self.demo.update(stack, template=template)
            events = json.dumps(self.demo.get(f"{stack}/events"))
            self.assertEqual(1, events.count("Heat still has its record"))

    def test_the_import_names_a_server_that_polls_another_address(self):
        self.imported(deploying(), "cfn", KEY | {"metadata_url": "http://heat.invalid:8000/v1/"})
        (warning,) = self.warnings
        self.assertIn("server: its agent polls http://heat.invalid:8000/v1/", warning)

    def test_each_reason_for_which_an_agent_is_not_served_is_told(self):
        for text, collector, service in (
            ("only a service", "cfn", None),
            ("queue", "zaqar", SERVICE),
            ("[stack_domain]", "heat", Destination(URL, False)),
            ("catalog", "heat", SERVICE),
        ):
            self.assertIn(
                text, agents.obstacle({"collectors": [collector]}, service, heat_stub.URL)
            )
