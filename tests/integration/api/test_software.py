"""The API for software configs and deployments."""

import contextlib
import sqlite3

from tests.integration.api.base import hot
from tests.integration.api.guest_base import GuestTest, deploying, server

CONFIGS, DEPLOYMENTS = "/software_configs", "/software_deployments"


class SoftwareTest(GuestTest):
    def config(self, **fields):
        body = {"name": "setup", "group": "script", "config": "true", **fields}
        return self.demo.request("POST", CONFIGS, body, 200).json["software_config"]

    def deploy(self, config_id, server_id="one", expect=200):
        body = {"config_id": config_id, "server_id": server_id, "action": "CREATE"}
        return self.demo.request("POST", DEPLOYMENTS, body, expect).json.get("software_deployment")

    def test_the_life_of_a_config_and_its_deployment(self):
        config = self.config(inputs=[{"name": "size", "type": "Number", "default": "3"}])
        self.assertEqual(3, config["inputs"][0]["default"])
        config_url = f"{CONFIGS}/{config['id']}"
        self.assertEqual({"software_config": config}, self.demo.get(config_url))
        made, _ = self.deploy(config["id"]), self.deploy(self.config(name="other")["id"], "two")
        url = f"{DEPLOYMENTS}/{made['id']}"
        listed = self.demo.get(f"{DEPLOYMENTS}?server_id=one")
        self.assertEqual({"software_deployments": [made]}, listed)
        self.assertEqual({"metadata": [config]}, self.demo.get(f"{DEPLOYMENTS}/metadata/one"))
        changes = {"status": "COMPLETE", "output_values": {"a": 1}}
        self.demo.request("PUT", url, changes, 200)
        shown = self.demo.get(url)["software_deployment"]
        self.assertEqual(made | changes | {"updated_time": shown["updated_time"]}, shown)
        self.demo.request("DELETE", config_url, expect=400)
        for each in (url, config_url):
            self.demo.request("DELETE", each, expect=204)
            self.demo.get(each, 404)

    def test_configs_are_paged(self):
        ids = sorted(self.config()["id"] for _ in range(3))
        page = self.demo.get(f"{CONFIGS}?limit=1&marker={ids[0]}")["software_configs"]
        self.assertEqual([ids[1]], [one["id"] for one in page])

    def test_configs_of_an_earlier_release_are_listed_and_found(self):
        own = self.config()["id"]
        self.take(self.agent_settings(self.demo.begin(deploying(config=own))))
        derived = self.demo.get(DEPLOYMENTS)["software_deployments"][0]["config_id"]
        for path in (f"{CONFIGS}/{derived}", CONFIGS):
            expected = self.demo.get(path)
            with contextlib.closing(sqlite3.connect(self.folder / "heatlite.db")) as store, store:
                store.execute("UPDATE documents SET label = NULL")
            self.assertEqual(expected, self.demo.get(path))

    def test_a_long_answer_is_sent_in_pieces(self):
        config = self.config(config="é" * 2**19)
        made = [self.deploy(config["id"]) for _ in range(3)]
        reply = self.demo.request("GET", f"{DEPLOYMENTS}/metadata/one")
        self.assertEqual({"metadata": [config] * len(made)}, reply.json)
        self.assertNotIn("Content-Length", reply.headers)

    def test_what_is_malformed_is_refused(self):
        for body in ({"inputs": [{}]}, {"outputs": [{"name": "a", "type": "b"}]}, {"options": 1}):
            self.demo.request("POST", CONFIGS, body, 400)
        self.demo.request(
            "POST", CONFIGS, {"inputs": [{"name": "a", "type": "Number", "default": []}]}, 400
        )
        self.deploy(None, expect=400)
        self.deploy("missing", expect=404)

    def test_another_project_sees_nothing(self):
        config, other = self.config(), self.client("alt_demo")
        for url in (
            f"{CONFIGS}/{config['id']}",
            f"{DEPLOYMENTS}/{self.deploy(config['id'])['id']}",
        ):
            other.get(url, 404)
            other.request("DELETE", url, expect=404)
        self.assertEqual({"metadata": []}, other.get(f"{DEPLOYMENTS}/metadata/one"))
        other.get(f"{CONFIGS}?global_tenant=true", 403)

    def test_a_server_gets_the_deployments_of_its_own_project_only(self):
        stack, other = self.demo.create(hot({"server": server()})), self.client("alt_demo")
        server_id, config = self.resource(stack, "server")["physical_resource_id"], self.config()
        self.deploy(config["id"], server_id)
        foreign = other.request("POST", CONFIGS, {"name": "foreign"}, 200).json["software_config"]
        other.request("POST", DEPLOYMENTS, {"config_id": foreign["id"], "server_id": server_id})
        self.assertEqual([config], self.poll(self.agent_settings(stack))["deployments"])

    def test_a_stack_deploys_a_config_by_its_id_and_shows_how_that_goes(self):
        template = deploying(config=self.config(outputs=[{"name": "result"}])["id"])
        stack = self.demo.begin(template)
        [given] = self.take(self.agent_settings(stack))
        [shown] = self.demo.get(DEPLOYMENTS)["software_deployments"]
        self.assertEqual(("CREATE", "IN_PROGRESS"), (shown["action"], shown["status"]))
        derived = self.demo.get(f"{CONFIGS}/{shown['config_id']}")["software_config"]
        self.assertEqual("true", derived["config"])
        url = f"{DEPLOYMENTS}/{shown['id']}"
        self.demo.request("DELETE", url, expect=409)
        self.answer(given, deploy_status_code=3, result="half")
        self.demo.wait(stack, "CREATE_FAILED")
        shown = self.demo.get(url)["software_deployment"]
        self.assertEqual(("FAILED", "half"), (shown["status"], shown["output_values"]["result"]))
