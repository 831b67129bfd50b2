"""User data that is an Ignition config stays one."""

import base64
import json
from urllib.parse import unquote

from tests.integration.resources.server_base import ServerTest, server
from tests.lives.case import ref, resource

OWN = {"path": "/etc/motd", "contents": {"source": "data:,hello"}}
PATHS = ["/var/lib/heat-cfntools/cfn-init-data", "/var/lib/cloud/data/cfn-init-data"]


def config(version="3.0.0", **sections):
    return json.dumps({"ignition": {"version": version}, **sections})


def coreos(user_data, **properties):
    return server(user_data=user_data, user_data_format="SOFTWARE_CONFIG", **properties)


class IgnitionTest(ServerTest):
    def sent(self, vm, others=None):
        return base64.b64decode(self.build(vm, others)["user_data"]).decode()

    def test_it_gains_the_files_from_which_the_agent_learns_where_to_poll(self):
        text = config(storage={"files": [OWN, {"path": PATHS[0]}]}, passwd={"users": []})
        vm = coreos(ref("text"), software_config_transport="POLL_TEMP_URL")
        others = {"text": resource("OS::Heat::SoftwareConfig", config=text)}
        sent = json.loads(self.sent(vm | {"metadata": {"mine": "é 100%"}}, others))
        self.assertEqual({"ignition", "storage", "passwd"}, sent.keys())
        own, *added = sent["storage"]["files"]
        self.assertEqual([OWN, PATHS], [own, [file["path"] for file in added]])
        for file in added:
            self.assertEqual([0o600, False], [file["mode"], "filesystem" in file])
            data = json.loads(unquote(file["contents"]["source"].removeprefix("data:,")))
            self.assertEqual("é 100%", data["mine"])
            self.assertIn("metadata_url", data["os-collect-config"]["request"])

    def test_version_2_names_the_filesystem(self):
        files = json.loads(self.sent(coreos(config("2.2.0"))))["storage"]["files"]
        self.assertEqual(["root", "root"], [file["filesystem"] for file in files])

    def test_text_beyond_ascii_does_not_grow_past_what_nova_takes(self):
        text = '{"ignition": {"version": "3.0.0"}, "note": "\\ud800' + "é" * 12000 + '"}'
        self.assertEqual(json.loads(text)["note"], json.loads(self.sent(coreos(text)))["note"])

    def test_other_json_goes_to_cloud_init(self):
        for text in ('{"ignition": {}}', '{"ignition": 3}', "[1]"):
            self.assertRegex(self.sent(coreos(text)), "^Content-Type: multipart/mixed")

    def test_what_cannot_take_effect_fails_by_name(self):
        self.assertIn("storage.files", self.failure(coreos(config(storage={"files": "x"}))))
        self.assertIn("admin_user", self.failure(coreos(config(), admin_user="me")))
