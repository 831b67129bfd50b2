"""A caller who may not update a stack gets no secret from any GET."""

import json
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.integration.api.base import hot, slow
from tests.integration.api.guest_base import deployment, server, typed
from tests.integration.api.test_projects import PeopleTest

MASK = "******"


def hidden(default, kind="string"):
    return {"type": kind, "hidden": True, "default": default}


def param(name):
    return {"get_param": name}


INNER = hot(
    {"user": slow(value=param("passed"))},
    parameters={
        "passed": hidden("SECRET-nested-default"),
        "key": hidden("-----\nSECRET it's a key\n-----\n"),
        "map": hidden({"SECRET-key": True}, "json"),
    },
    outputs={"passed": {"value": param("passed")}},
)
TEMPLATE = hot(
    {
        "inner": {"type": "inner.yaml", "properties": {"passed": param("plain")}},
        "random": typed("RandomString"),
        "handle": typed("AWS::CloudFormation::WaitConditionHandle"),
        "user": slow(value=param("word")) | {"metadata": {"word": param("word")}},
        "server": server(),
        "config": typed("SoftwareConfig", config=param("word")),
        "deployment": deployment(signal_transport="NO_SIGNAL", input_values={"i": param("word")}),
    },
    parameters={
        "word": hidden("SECRET-default"),
        "plain": {"type": "string"},
        "open": {"type": "string", "default": "visible"},
    },
    outputs={
        "random": {"value": {"get_attr": ["random", "value"]}},
        "url": {"value": {"get_resource": "handle"}},
        "open": {"value": param("open")},
    },
)
FILES = {
    "inner.yaml": yaml.safe_dump(INNER, default_style="|"),
    "first.yaml": "parameters: {word: SECRET-overridden}  # SECRET-comment",
    "second.yaml": json.dumps({"parameters": {"word": 'SECRET-"given"', "plain": "SECRET-passed"}}),
    "script.sh": "#!/bin/sh\necho SECRET-overridden\n",
    "harmless.yaml": "a:   1  # as it was sent",
}


class ReadersTest(PeopleTest):
    def setUp(self):
        super().setUp()
        self.reader = self.colleague("reader", "reader")
        layers = ["first.yaml", "second.yaml"]
        self.url = self.demo.create(TEMPLATE, files=FILES, environment_files=layers)

    def generated_secrets(self):
        outputs = self.demo.outputs(self.url)
        metadata = self.demo.get(f"{self.url}/resources/server/metadata")["metadata"]
        signature = parse_qs(urlsplit(outputs["url"]).query)["Signature"][0]
        key = metadata["os-collect-config"]["cfn"]["secret_access_key"]
        return [outputs["random"], outputs["url"], signature, key]

    def everything(self):
        """The paths of all that can be read of the stack and its nested stack."""
        resources = self.demo.resources(self.url)
        [inner] = (one["href"] for one in resources["inner"]["links"] if one["rel"] == "nested")
        yield from ("/stacks/detail", "/software_configs", "/software_deployments")
        yield f"/software_deployments/metadata/{resources['server']['physical_resource_id']}"
        for kind in ("software_configs", "software_deployments"):
            yield from (f"/{kind}/{one['id']}" for one in self.demo.get(f"/{kind}")[kind])
        for url in (self.url, inner):
            parts = ("template", "environment", "files", "snapshots", "resources?with_detail=true")
            yield from (url, *(f"{url}/{part}" for part in parts))
            yield from (f"{url}/outputs/{key}" for key in self.demo.outputs(url))
            for name in self.demo.resources(url):
                resource = f"{url}/resources/{name}"
                event = self.demo.get(f"{resource}/events")["events"][0]["id"]
                yield from (resource, f"{resource}/metadata", f"{resource}/events/{event}")

    def assertNoSecrets(self, secrets, paths):
        replies = {path: self.reader.request("GET", path, expect=200).text for path in paths}
        leaks = [(path, one) for path in replies for one in secrets if one in replies[path]]
        self.assertEqual([], leaks)

    def test_no_get_shows_a_secret_in_use_replaced_or_overridden(self):
        secrets = ["SECRET", *self.generated_secrets()]
        self.assertNoSecrets(secrets, self.everything())
        self.demo.request("POST", f"{self.url}/snapshots", {}, 200)
        self.demo.wait(self.url, "SNAPSHOT_COMPLETE")
        files = {"inner.yaml": FILES["inner.yaml"]}
        self.demo.update(self.url, template=TEMPLATE, files=files, parameters={"plain": "SECRET-2"})
        self.assertNoSecrets(secrets, self.everything())

    def test_a_member_sees_what_was_sent_and_a_reader_all_that_is_no_secret(self):
        self.assertEqual(TEMPLATE, self.demo.get(f"{self.url}/template"))
        self.assertEqual(FILES, self.demo.get(f"{self.url}/files"))
        self.assertEqual(32, len(self.demo.outputs(self.url)["random"]))
        outputs = self.reader.outputs(self.url)
        self.assertEqual({"random": MASK, "url": MASK, "open": "visible"}, outputs)
        parameters = TEMPLATE["parameters"] | {"word": hidden(MASK)}
        template = self.reader.get(f"{self.url}/template")
        self.assertEqual(TEMPLATE | {"parameters": parameters}, template)
        files = self.reader.get(f"{self.url}/files")
        self.assertEqual(FILES["harmless.yaml"], files["harmless.yaml"])
        self.assertEqual({"parameters": {"word": MASK}}, yaml.safe_load(files["first.yaml"]))

    def test_an_export_that_the_policy_opens_to_readers_is_masked(self):
        (self.folder / "policy.yaml").write_text('"stacks:export": "role:reader"')
        self.restart(f"[oslo_policy]\npolicy_file = {self.folder}/policy.yaml")
        self.assertIn("SECRET-passed", json.dumps(self.demo.get(f"{self.url}/export")))
        self.assertNoSecrets(["SECRET", *self.generated_secrets()], [f"{self.url}/export"])

    def test_a_template_inside_a_template_and_a_broken_one_are_masked(self):
        inline = hot(parameters={"p": hidden("SECRET-inline")})
        holder = {"type": "OS::Heat::None", "properties": {"a": inline, "b": json.dumps(inline)}}
        files = {"broken.yaml": json.dumps(hot(parameters={"p": hidden("SECRET-broken")}))[:-1]}
        url = self.demo.create(hot({"holder": holder}), "other", files=files)
        self.assertNoSecrets(["SECRET"], [f"{url}/template", f"{url}/files"])


class GuessingTest(PeopleTest):
    def test_a_reader_cannot_send_a_guess_in_a_signal_and_see_whether_it_comes_back_masked(self):
        word = {"word": {"type": "string", "hidden": True, "default": "the-right"}}
        handle = {"type": "OS::Heat::WaitConditionHandle"}
        url = self.demo.create(hot({"h": handle}, parameters=word)) + "/resources/h"
        reader, guess = self.colleague("reader", "reader"), {"data": "the-right"}
        reader.request("POST", f"{url}/signal", guess, 403)
        reader.request("POST", f"{url}/signal", expect=200)
        self.demo.request("POST", f"{url}/signal", guess, 200)
        self.assertEqual("******", reader.get(f"{url}/metadata")["metadata"]["2"]["data"])
        refused = reader.request("POST", f"{url}/signal", {"unset_hook": "the-right"}, 400)
        self.assertIn("the-right", refused.text)
