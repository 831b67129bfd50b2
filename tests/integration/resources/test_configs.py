import base64
import email
from unittest import mock

from heatlite.resources.software.config import Config
from heatlite.resources.software.multipart_mime import MultipartMime
from heatlite.testing import check_lifecycle
from tests.integration.resources.heat_base import HeatTypeTest, attr, resource, template
from tests.unit.engine.base import ref, server, summary

SCRIPT = "#!/bin/sh\necho\n"


def multipart(*configs):
    return resource("MultipartMime", parts=[{"config": x, "type": "multipart"} for x in configs])


def parts(text):
    return [
        (part.get_content_type(), part.get_filename(), part.get_payload(decode=True).decode())
        for part in email.message_from_string(text).get_payload()
    ]


class ConfigTest(HeatTypeTest):
    def test_sweep_lifecycles(self):
        for name, key, first, second, expected in [
            ("SoftwareConfig", "config", "a", "b", "a"),
            ("StructuredConfig", "config", {"a": 1}, {"a": 2}, {"a": 1}),
            (
                "CloudConfig",
                "cloud_config",
                {"b": "é", "a": []},
                {},
                '#cloud-config\na: []\nb: "\\xE9"\n',
            ),
        ]:
            found = check_lifecycle(f"OS::Heat::{name}", {key: first}, replace={key: second})
            self.assertEqual({"config": expected}, found)
        one, two = ({"parts": [{"config": text}]} for text in "ab")
        found = check_lifecycle("OS::Heat::MultipartMime", one, replace=two)
        self.assertEqual([("text/plain", None, "a")], parts(found["config"]))

    def test_show_has_what_a_deployment_would_need(self):
        config = resource(
            "SoftwareConfig", group="script", options={"a": 1}, inputs=[{"name": "x"}]
        )
        shown = self.outputs({"c": config}, a=attr("c", "show"))["a"]
        self.assertEqual(
            (self.ids()["c"], "script", {"a": 1}, "String"),
            (shown["id"], shown["group"], shown["options"], shown["inputs"][0]["type"]),
        )

    def test_an_inputs_default_must_be_of_its_type(self):
        config = resource(
            "SoftwareConfig", inputs=[{"name": "x", "type": "Number", "default": "y"}]
        )
        self.assertIn("the default of the input 'x'", self.refusal(template({"c": config})))

    def test_the_parts_of_a_message(self):
        given = [
            {"config": ref("script")},
            {"config": ref("cloud"), "filename": "cloud-config.yaml"},
            {"config": "é", "subtype": "x-shellscript"},
            {"config": ref("inner"), "type": "multipart"},
            {"config": "no message", "type": "multipart"},
            {"config": "11111111-1111-1111-1111-111111111111"},
        ]
        resources = {
            "script": resource("SoftwareConfig", config=SCRIPT),
            "cloud": resource("CloudConfig"),
            "inner": resource("MultipartMime", parts=[{"config": "one"}, {"config": "two"}]),
            "m": resource("MultipartMime", parts=given),
        }
        self.assertEqual(
            [
                ("text/plain", None, SCRIPT),
                ("text/cloud-config", "cloud-config.yaml", "#cloud-config\nnull\n"),
                ("text/x-shellscript", None, "é"),
                ("text/plain", None, "one"),
                ("text/plain", None, "two"),
                ("text/plain", None, "no message"),
                ("text/plain", None, "11111111-1111-1111-1111-111111111111"),
            ],
            parts(self.outputs(resources, a=attr("m", "config"))["a"]),
        )

    def test_other_text_in_a_multipart_part_is_one_part(self):
        configs = [SCRIPT, ref("script"), "Content-Type: text/x-include-url\n\nurl", "a: b\n", ""]
        resources = {"script": resource("SoftwareConfig", config=SCRIPT), "m": multipart(*configs)}
        self.assertEqual(
            [
                ("text/plain", None, SCRIPT),
                ("text/plain", None, SCRIPT),
                ("text/x-include-url", None, "url"),
                ("text/plain", None, "a: b\n"),
            ],
            parts(self.outputs(resources, a=attr("m", "config"))["a"]),
        )

    def test_a_broken_multipart_message_is_refused(self):
        document = template({"m": multipart("Content-Type: multipart/mixed\n\nx")})
        self.assertIn("no part can be found", self.refusal(document))

    def test_a_message_that_an_earlier_release_built_stays_as_its_servers_got_it(self):
        with mock.patch.object(MultipartMime, "handle_create", Config.handle_create):
            self.apply(template({"m": multipart(SCRIPT)}))
        self.assertNotIn(SCRIPT, self.outputs({"m": multipart(SCRIPT)}, a=attr("m", "config"))["a"])

    def test_a_file_name_cannot_add_headers(self):
        message = resource("MultipartMime", parts=[{"config": "a", "filename": "a\nX-Other: b"}])
        self.assertIn("must be one line", self.refusal(template({"m": message})))

    def test_a_reference_reaches_a_server_through_nested_stacks(self):
        files = {
            "config.yaml": template({"c": resource("SoftwareConfig", config=SCRIPT)}, id=ref("c")),
            "host.yaml": {
                "parameters": {"config": {"type": "string"}},
                "resources": {
                    "m": resource("MultipartMime", parts=[{"config": {"get_param": "config"}}]),
                    "a": server(user_data={"get_param": "config"}, user_data_format="RAW"),
                    "b": server(user_data=ref("m"), user_data_format="RAW"),
                },
            },
        }
        document = template(
            {"c": resource("config.yaml"), "g": resource("host.yaml", config=attr("c", "id"))}
        )
        self.apply(document, files=files)
        servers = self.lab.simulator.inventory()["servers"]
        a, b = (
            base64.b64decode(servers[self.members()[name]]["user_data"]).decode() for name in "ab"
        )
        self.assertEqual(SCRIPT, a)
        self.assertEqual([("text/plain", None, SCRIPT)], parts(b))
        self.assertEqual({}, summary(self.lab.plan(document, files=files)))
        files["config.yaml"]["resources"]["c"]["properties"]["config"] = "other"
        self.assertIn("replace", summary(self.lab.plan(document, files=files))["g.a"])

    def test_a_secret_stays_masked_although_it_is_encoded(self):
        resources = {
            "cloud": resource("CloudConfig", cloud_config={"password": {"get_param": "p"}}),
            "script": resource("SoftwareConfig", config={"get_param": "p"}),
            "m": resource("MultipartMime", parts=[{"config": ref("script")}]),
        }

        def document(*value):
            copy = {"v": resource("Value", value=list(value))}
            hidden = {"p": {"type": "string", "hidden": True, "default": "hünter two"}}
            return {"parameters": hidden, "resources": resources | copy}

        self.apply(document())
        for name in ("cloud", "m"):
            (change,) = self.lab.plan(document(attr(name, "config"))).changes
            self.assertEqual(["******"], change.after["value"])
            self.assertIn("value[0]: added (secret", change.reasons[0])
