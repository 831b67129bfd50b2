"""No command shows a secret unless asked to, and the store holds none in clear."""

import json
import logging

import mock

from heatlite.resources.values import test_resource
from tests.integration.cli.base import fake, volume
from tests.integration.cli.plan_base import (
    PlanTest,
    attr,
    group,
    hidden,
    joined,
    outputs,
    param,
    typed,
)
from tests.unit.engine.base import ref, server

OLD, NEW = "former-Sesame-1", "latest-Sesame-2"
WORD = {"word": hidden()}


class SecretsTest(PlanTest):
    def setUp(self):
        super().setUp()
        self.printed = []
        self.log = mock.Mock(level=logging.DEBUG)
        logging.getLogger("heatlite").addHandler(self.log)
        self.addCleanup(logging.getLogger("heatlite").removeHandler, self.log)
        self.addCleanup(logging.getLogger("heatlite").setLevel, logging.NOTSET)

    def heatlite(self, line, *arguments, **options):
        result = super().heatlite(f"{line} --debug", *arguments, **options)
        if not line.startswith("output") and "--show-secrets" not in line:
            self.printed.append((line, result.stdout + result.stderr))
        return result

    def logged(self):
        return [call.args[0].getMessage() for call in self.log.handle.call_args_list]

    def change(self, resources, flags="", **sections):
        """Plan in every form, and apply."""
        self.plan(resources, f"{flags} --out p.json", **sections)
        self.printed.append(("the plan file", (self.folder / "p.json").read_text()))
        self.build(resources, f"{flags} -f json", **sections)

    def assertHidden(self, *secrets):
        for command in ("show s", "show s --simulate", "events s", "resources s", "list"):
            self.heatlite(command)
            self.heatlite(f"{command} -f json")
        self.heatlite("drift s --simulate -f json")
        stored = (self.folder / ".local/state/heatlite").glob("heatlite.db*")
        places = [*self.printed, ("the log", "\n".join(self.logged()))]
        places += [(path.name, path.read_bytes().decode("latin-1")) for path in stored]
        leaks = [
            (place, text[max(at - 120, 0) : at + 40])
            for place, text in places
            for secret in secrets
            if (at := text.find(secret)) >= 0
        ]
        self.assertEqual([], leaks)


class DisplayTest(SecretsTest):
    def test_json_masks_passwords_and_private_keys_unless_asked(self):
        resources = {
            "word": typed("Heat::RandomString"),
            "key": typed("Nova::KeyPair", name="k", save_private_key=True),
        }
        shown = outputs(word=attr("word", "value"), id=ref("word"), key=attr("key", "private_key"))
        self.change(resources, outputs=shown | outputs(all=attr("key"), all2=attr("word")))
        word, key = self.output("word"), self.output("key")
        self.assertEqual(
            word, self.heatlite("show s -f json --show-secrets").json["outputs"]["word"]
        )
        self.plan({})
        self.assertHidden(word, key.splitlines()[2])

    def test_an_error_shows_no_part_of_a_long_secret(self):
        resources = {
            "word": typed("Heat::RandomString", length=200),
            "v": typed("Heat::Value", type="json", value=attr("word", "value")),
        }
        self.build(resources, status=1, outputs=outputs(word=ref("word")))
        word = self.output("word")
        self.heatlite("plan s -t t.yaml", status=2)
        self.assertHidden(word[:8], word[-8:])

    def test_errors_of_every_sort_hide_a_parameter(self):
        word = param("word")
        for resource in (
            volume(size=word),
            server(user_data_format=word),
            typed("Neutron::Subnet", network="private", cidr=word),
            volume() | {"deletion_policy": word},
            fake(value={"yaql": {"expression": "int($.data)", "data": word}}),
            fake(value={"str_split": [",", word, 4]}),
            fake(value={"digest": [word, "x"]}),
            fake(value=attr("b", word)),
            fake(value={"map_merge": [word]}),
        ):
            self.template({"a": resource, "b": fake()}, parameters=WORD)
            self.heatlite(f"plan s -t t.yaml --simulate -P word={OLD}{'x' * 300}", status=2)
        self.build({})
        self.assertHidden(OLD[:9], OLD[:9].capitalize())

    def test_the_simulator_does_not_name_what_it_invents_for_a_hidden_parameter(self):
        self.change({"box": server(key_name=param("word"))}, f"-P word={OLD}", parameters=WORD)
        self.assertIn("invented the key pair", self.printed[0][1])
        self.assertHidden(OLD)

    def test_the_secret_that_an_instance_groups_servers_still_hold_stays_masked(self):
        def resources(**more):
            config = {"ImageId": "cirros", "InstanceType": "m1.tiny"}
            config["UserData"] = joined("#!/bin/sh\nlogin ", param("word"), "\n")
            members = typed(
                "Heat::InstanceGroup",
                AvailabilityZones=["nova"],
                Size=2,
                LaunchConfigurationName=ref("config"),
            )
            return {
                "config": {"type": "AWS::AutoScaling::LaunchConfiguration", "properties": config},
                "g": members | more,
            }

        self.change(resources(), f"-P word={OLD}", parameters=WORD)
        self.change(resources(), f"-P word={NEW}", parameters=WORD)
        self.change(resources(), f"-P word={NEW}", parameters=WORD)
        rolling = resources(update_policy={"RollingUpdate": {"MaxBatchSize": 1}})
        self.change(rolling, f"-P word={NEW}", parameters=WORD)
        self.plan({})
        self.assertHidden(OLD, NEW)

    def test_secrets_stay_masked_through_stacks_groups_attributes_and_functions(self):
        word = param("word")
        self.template(
            {"a": fake(value=joined("x", word)), "own": typed("Heat::RandomString")},
            "n.yaml",
            parameters={"word": {"type": "string"}},
            outputs=outputs(echo=attr("a", "output"), own=attr("own", "value")),
        )
        resources = {
            "n": typed("n.yaml", word=word),
            "g": group(typed("n.yaml", word=joined(word, "%index%"))),
            "scaled": typed(
                "Heat::AutoScalingGroup", min_size=1, max_size=2, resource=fake(value=word)
            ),
            "chain": typed(
                "Heat::ResourceChain", resources=["n.yaml"], resource_properties={"word": word}
            ),
            "value": typed("Heat::Value", value={"k": [word]}),
            "config": typed("Heat::CloudConfig", cloud_config={"password": word}),
            "mime": typed("Heat::MultipartMime", parts=[{"config": ref("config")}]),
            "box": server(user_data=ref("mime"), user_data_format="RAW", metadata={"k": word}),
            "user": fake(value=attr("n", "own")) | {"metadata": {"k": word}},
        }
        shown = outputs(
            own=attr("n", "own"),
            echo=attr("g", "echo"),
            scaled=attr("scaled", "outputs", "output"),
            value=attr("value", "value"),
            mime=attr("mime", "config"),
            box=attr("box", "show"),
            upper={"yaql": {"expression": "$.data.toUpper()", "data": word}},
            later={"yaql": {"expression": "$.data.toUpper()", "data": attr("n", "echo")}},
            piece={"str_split": ["-", attr("value", "value", "k", 0), 1]},
            url={"make_url": {"host": "h", "password": word, "username": "u"}},
        )
        self.change(resources, f"-P word={OLD}", parameters=WORD, outputs=shown)
        own = self.output("own")
        self.change(resources, f"-P word={NEW}", parameters=WORD, outputs=shown)
        self.assertHidden("Sesame", "SESAME", own)
        self.change({})
        self.assertHidden("Sesame", "SESAME", own)

    def test_a_secret_that_a_plugin_writes_anew_stays_masked(self):
        secret = "it's Sesame: " + "long words " * 12 + "\nsecond Sesame é line"
        self.write("word.txt", secret)
        resources = {
            "config": typed("Heat::CloudConfig", cloud_config={"password": param("word")}),
            "mime": typed("Heat::MultipartMime", parts=[{"config": ref("config")}]),
            "user": fake(value=attr("config", "config")),
        }
        shown = outputs(config=attr("config", "config"), mime=attr("mime", "config"))
        self.change(resources, "--parameter-file word=word.txt", parameters=WORD, outputs=shown)
        self.plan({})
        self.assertHidden("Sesame")

    def test_a_nested_templates_hidden_parameter_is_masked_in_its_parent(self):
        self.template({"a": fake(value=param("word"))}, "n.yaml", parameters=WORD)
        for word in (OLD, NEW):
            self.change({"n": typed("n.yaml", word=word), "g": group(typed("n.yaml", word=word))})
        self.change({})
        self.assertHidden(OLD, NEW)

    def test_an_output_is_masked_if_only_its_user_declares_the_value_secret(self):
        self.template({"a": fake(value=param("word"))}, "n.yaml", parameters=WORD)
        given = {"parameters": {name: {"type": "string"} for name in "ab"}}
        given["outputs"] = outputs(a=param("a"), b=joined("x", param("b")))
        resources = {"n": typed("n.yaml", word=param("a")), "box": server(admin_pass=param("b"))}
        failing = {name: one | {"depends_on": "f"} for name, one in resources.items()}
        self.build(failing | {"f": fake(fail=True)}, f"-P a={OLD} -P b={NEW}", status=1, **given)
        self.change(resources, f"-P a={OLD} -P b={NEW}", **given)
        self.assertHidden(OLD, NEW)

    def test_an_output_of_a_former_secret_stays_masked(self):
        shown = outputs(o=attr("a", "output"), id=ref("random"))
        resources = {"a": fake(value=param("word")), "random": typed("Heat::RandomString")}
        self.change(resources, f"-P word={OLD}", parameters=WORD, outputs=shown)
        resources = resources | {"b": fake(fail=True)}
        resources["a"] = resources["a"] | {"depends_on": "b"}
        self.build(resources, f"-P word={NEW}", status=1, parameters=WORD, outputs=shown)
        self.assertEqual(OLD, self.output("o"))
        self.assertHidden(OLD, NEW, self.output("id"))

    def test_a_guests_reason_is_shown_but_is_in_no_clear_column(self):
        resources = {
            "handle": typed("Heat::WaitConditionHandle"),
            "wait": typed("Heat::WaitCondition", handle=ref("handle"), timeout=600),
        }
        self.build({"handle": resources["handle"]})
        said = json.dumps({"status": "FAILURE", "reason": "cannot log in as Sesame"})
        self.heatlite(f"signal s handle --simulate --data '{said}'")
        self.build(resources, status=1)
        self.assertIn("cannot log in as Sesame", self.heatlite("show s").stdout)
        self.assertNotIn("Sesame", self.heatlite("events s").stdout + "".join(self.logged()))
        for path in (self.folder / ".local/state/heatlite").glob("heatlite.db*"):
            self.assertNotIn(b"Sesame", path.read_bytes())

    def test_a_parameter_that_has_just_been_hidden_is_masked_on_both_sides(self):
        resources, shown = {"a": fake(value=param("word"))}, outputs(o=param("word"))
        self.build(
            resources, f"-P word={OLD}", parameters={"word": {"type": "string"}}, outputs=shown
        )
        self.change(resources, f"-P word={OLD}", parameters=WORD, outputs=shown)
        self.printed.clear()
        self.change(resources, f"-P word={NEW}", parameters=WORD, outputs=shown)
        self.assertHidden(OLD, NEW)

    def test_the_keys_of_a_hidden_map_are_masked(self):
        given = {"parameters": {"users": hidden("json")}}
        given["outputs"] = outputs(
            o=param("users"), v=attr("v", "value"), m=attr("disk", "metadata_values")
        )
        self.template(
            {"v": typed("Heat::Value", value=param("m"))},
            "n.yaml",
            parameters={"m": {"type": "json"}},
        )
        resources = {
            "v": typed("Heat::Value", value=param("users")),
            "disk": volume(metadata=param("users")),
            "g": group(typed("n.yaml", m=param("users"))),
            "meta": fake() | {"metadata": param("users")},
        }
        for users in ({"alice": "pw-one"}, {"robert": "pw-one", "Carol-9": ""}):
            self.change(resources, f"-P 'users={json.dumps(users)}'", **given)
        self.assertHidden("alice", "robert", "Carol-9", "pw-one")
        self.change({})
        self.assertHidden("alice", "robert", "Carol-9", "pw-one")

    def test_hidden_numbers_and_booleans_are_masked_and_their_likes_are_not(self):
        self.template(
            {"v": typed("Heat::Value", value=[param("pin"), param("on")])},
            "n.yaml",
            parameters={"pin": {"type": "number"}, "on": {"type": "boolean"}},
        )
        given = {"parameters": {"pin": hidden("number"), "on": hidden("boolean")}}
        given["outputs"] = outputs(pin=param("pin"), on=param("on"), size=1, yes=True)
        resources = {"n": typed("n.yaml", pin=param("pin"), on=param("on")), "disk": volume()}
        changes = self.changes(resources, "-P pin=1 -P on=true", **given)
        self.assertEqual(["******"] * 2, changes["n.v"]["after"]["value"])
        self.assertEqual(1, changes["disk"]["after"]["size"])
        shown = self.build(resources, "-P pin=1 -P on=true -f json", **given).json["outputs"]
        self.assertEqual({"pin": "******", "on": "******", "size": 1, "yes": True}, shown)
        change = self.changes(resources, "-P pin=73519046 -P on=false", **given)["n.v"]
        self.assertEqual([["******"] * 2] * 2, [change[s]["value"] for s in ("before", "after")])
        self.assertHidden("73519046")

    def test_a_harmless_value_that_spells_a_secret_is_not_masked(self):
        given = {"parameters": WORD | {"user": {"type": "string", "default": "admin"}}}
        given["outputs"] = outputs(page="https://example.org/admin", word=param("word"))
        resources = {"a": fake(value="admin"), "b": fake(value=param("word"))}
        changes = self.changes(resources, "-P word=admin", **given)
        self.assertEqual(["admin", "******"], [changes[n]["after"]["value"] for n in "ab"])
        shown = self.build(resources, "-P word=admin -f json", **given).json
        self.assertEqual({"page": "https://example.org/admin", "word": "******"}, shown["outputs"])

    def test_a_take_over_hides_what_the_cloud_has_in_place_of_a_secret(self):
        self.build({"disk": volume(description=OLD) | {"deletion_policy": "Retain"}})
        self.write("m.yaml", {"disk": {"id": self.physical_id("disk")}})
        self.build({})
        self.printed.clear()
        resources = {"disk": volume(description=param("word"))}
        self.change(resources, f"-P word={NEW} --moves m.yaml", parameters=WORD)
        self.assertHidden(OLD, NEW)

    def test_a_secret_stays_masked_once_its_parameter_is_gone(self):
        self.change(
            {"a": fake(value=param("word"))},
            f"-P word={OLD}",
            parameters=WORD,
            outputs=outputs(o=param("word")),
        )
        self.change({"a": fake(value="plain")}, outputs=outputs(o="plain"))
        self.assertIn('-> "plain"', self.text)
        self.assertHidden(OLD)

    def test_a_hidden_list_or_map_is_masked_where_repeat_makes_keys_and_names_of_it(self):
        given = {"parameters": {"users": hidden("comma_delimited_list")}}
        made = {"repeat": {"for_each": {"%u": param("users")}, "template": {"%u": "x"}}}
        resources = {"v": typed("Heat::Value", value={"map_merge": made})}
        given["outputs"] = outputs(o=attr("v", "value"))
        self.change(resources, "-P users=alice,robert", **given)
        self.change(resources, "-P users=alice,carol", **given)
        self.assertHidden("alice", "robert", "carol")

    def test_a_deployments_secret_input_is_masked(self):
        resources = {
            "box": server(
                user_data_format="SOFTWARE_CONFIG", software_config_transport="POLL_TEMP_URL"
            ),
            "config": typed("Heat::SoftwareConfig", config="true", inputs=[{"name": "w"}]),
            "run": typed(
                "Heat::SoftwareDeployment",
                config=ref("config"),
                server=ref("box"),
                input_values={"w": param("word")},
                signal_transport="NO_SIGNAL",
            ),
        }
        for word in (OLD, NEW):
            self.change(resources, f"-P word={word}", parameters=WORD)
        self.assertHidden(OLD, NEW)

    def test_drift_and_its_repair_hide_both_sides(self):
        resources = {"disk": volume(description=param("word"), metadata={"k": param("word")})}
        self.build(resources, f"-P word={OLD}", parameters=WORD)
        with self.simulator() as simulator:
            simulator.set("volumes", self.physical_id("disk"), description=NEW, metadata={"k": NEW})
        self.assertIn("description", self.heatlite("drift s --simulate").stdout)
        self.change(resources, f"-P word={OLD} --repair", parameters=WORD)
        self.assertHidden(OLD, NEW)

    def test_a_secret_that_names_an_object_is_not_shown_as_its_id(self):
        self.change(
            {"key": typed("Nova::KeyPair", name=param("word"))}, f"-P word={OLD}", parameters=WORD
        )
        self.assertNotIn(OLD, "".join(text for _, text in self.printed))

    def test_a_failed_and_rolled_back_update_hides_both_secrets(self):
        def resources(fail):
            return {"a": fake(value=param("word")), "b": fake(fail=fail) | {"depends_on": "a"}}

        given = {"parameters": WORD, "outputs": outputs(o=attr("a", "output"))}
        self.build(resources(False), f"-P word={OLD}", **given)
        self.build(resources(True), f"-P word={NEW} --rollback", status=1, **given)
        self.build(resources(True), f"-P word={NEW}", status=1, **given)
        self.change({})
        self.assertHidden(OLD, NEW)


class LogTest(SecretsTest):
    def broken(self, method):
        def bug(resource, *_):
            raise KeyError(resource.props.value)

        return mock.patch.object(test_resource.TestResource, method, bug)

    def assertOneTraceback(self):
        [logged] = [text for text in self.logged() if "Traceback" in text]
        self.assertIn("in bug\n", logged)
        self.assertIn("KeyError: '******'", logged)
        self.log.reset_mock()

    def run_broken(self, method, line, status=1):
        with self.broken(method):
            self.heatlite(line, status)
        self.assertOneTraceback()
        self.assertHidden(OLD, NEW)

    def setUp(self):
        super().setUp()
        resources = {"g": group(fake(value=param("word")), 1)}
        self.template(resources, parameters=WORD, outputs=outputs(o=attr("g", "output")))
        self.apply = f"apply s -t t.yaml --simulate --yes -P word={OLD}"

    def test_the_engine_logs_what_it_does(self):
        self.heatlite(self.apply)
        self.assertIn("g.0: CREATE_COMPLETE", "\n".join(self.logged()))

    def test_a_bug_in_a_handler_leaves_one_masked_traceback(self):
        self.run_broken("handle_create", self.apply)
        self.heatlite(self.apply)
        self.run_broken("handle_update", self.apply.replace(OLD, NEW))
        self.run_broken("handle_delete", "delete s --simulate --yes")

    def test_a_bug_in_a_plan_leaves_one_masked_traceback(self):
        self.heatlite(self.apply)
        for method in ("validate", "needs_replacement", "claims"):
            self.run_broken(method, self.apply.replace(OLD, NEW), status=2)

    def test_a_bug_in_drift_leaves_one_masked_traceback(self):
        self.heatlite(self.apply)
        self.run_broken("drift", "drift s --simulate")

    def test_a_bug_in_a_later_hook_of_a_plan_leaves_one_masked_traceback(self):
        self.heatlite(self.apply)
        plan = f"plan s -t t.yaml --simulate -P word={NEW}"
        # Only an output depends on this one, and an output cannot fail a stack.
        self.run_broken("update_alters", plan, status=0)
        for method in ("update_impact", "foresee"):
            self.run_broken(method, plan, status=2)
        asked = {"has_implicit_dependencies": mock.DEFAULT, "may_provide": mock.DEFAULT}
        with mock.patch.multiple(test_resource.TestResource, **asked):
            self.run_broken("needs", plan, status=2)

    def test_a_bug_in_an_attribute_leaves_one_masked_traceback(self):
        resources = {"a": fake(value=param("word"))}
        self.template(resources, parameters=WORD, outputs=outputs(o=attr("a", "output")))

        def bug(resource):
            raise KeyError(resource.props.value)

        with mock.patch.object(
            test_resource, "TaskRunner", lambda *_: lambda: bug(mock.Mock(**{"props.value": OLD}))
        ):
            self.heatlite(self.apply)
        self.assertOneTraceback()
        self.assertHidden(OLD)
