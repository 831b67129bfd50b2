"""Servers that poll the service, and the credentials that they are given."""

import base64
import contextlib
import email
import io
import itertools
import json
import re

import mock

from heatlite.api.app import all_routes
from heatlite.api.guests import service as guest_service
from heatlite.scheduler import green
from tests.integration.api.base import URL, hot
from tests.integration.api.guest_base import GuestTest, deploying, deployment, ref, server, typed

LOGINS = ("POLL_SERVER_HEAT", "HEAT_SIGNAL")


class DeployingTest(GuestTest):
    def check_life(self, *transports):
        template = deploying(*transports, actions=["CREATE", "UPDATE", "DELETE"])
        stack = self.demo.begin(template)
        settings = self.agent_settings(stack)
        self.assertIn(json.dumps(settings), self.user_data())
        [given] = self.take(settings)
        self.answer(given, result="first")
        self.demo.wait(stack, "CREATE_COMPLETE")
        self.assertEqual({"result": "first"}, self.demo.outputs(stack))
        template["resources"]["config"]["properties"]["config"] = "false"
        self.demo.request("PUT", stack, {"template": template}, 202)
        self.answer(*self.take(settings, "UPDATE"), result="second")
        self.demo.wait(stack, "UPDATE_COMPLETE")
        self.assertEqual({"result": "second"}, self.demo.outputs(stack))
        self.demo.request("DELETE", stack, expect=204)
        self.answer(*self.take(settings, "DELETE"))
        self.demo.wait(stack, "DELETE_COMPLETE")
        self.assertEqual({}, self.leaks())
        for kind in ("software_configs", "software_deployments"):
            self.assertEqual({kind: []}, self.demo.get(f"/{kind}"))

    def user_data(self):
        [booted] = self.simulator.inventory()["servers"].values()
        return base64.b64decode(booted["user_data"]).decode()

    def test_with_signatures(self):
        self.check_life()

    def test_with_logins(self):
        self.check_life(*LOGINS)

    def test_in_a_nested_stack(self):
        files = {"inner.yaml": json.dumps(deploying())}
        stack = self.demo.begin(hot({"inner": {"type": "inner.yaml"}}), files=files)
        found = self.until(lambda: self.demo.resources(stack, "nested_depth=1").get("server"))
        inner = next(link["href"] for link in found["links"] if link["rel"] == "stack")
        self.answer(*self.take(self.agent_settings(inner)))
        self.demo.wait(stack, "CREATE_COMPLETE")

    def test_an_agent_learns_of_a_new_transport_through_the_old_one(self):
        stack = self.demo.create(hot({"server": server()}))
        old = self.agent_settings(stack)
        self.demo.request("PUT", stack, {"template": deploying(*LOGINS)}, 202)
        self.take(old)
        self.answer(*self.take(self.poll(old)["os-collect-config"]["heat"]))
        self.demo.wait(stack, "UPDATE_COMPLETE")

    def test_to_a_server_of_another_stack_across_a_restart(self):
        first = self.demo.create(hot({"server": server()}), "first")
        settings, template = self.agent_settings(first), deploying(actions=["CREATE", "DELETE"])
        server_id = self.resource(first, "server")["physical_resource_id"]
        template["resources"]["deployment"]["properties"]["server"] = server_id
        del template["resources"]["server"]
        stack = self.demo.begin(template)
        [given], before = self.take(settings), self.poll(settings)
        self.restart()
        green.pause(5)
        self.assertEqual(before, self.poll(settings))
        self.answer(given)
        self.demo.wait(stack, "CREATE_COMPLETE")
        self.demo.request("DELETE", stack, expect=204)
        self.answer(*self.take(settings, "DELETE"))
        self.demo.wait(stack, "DELETE_COMPLETE")
        self.assertEqual([], self.poll(settings)["deployments"])

    def test_a_deployment_that_is_replaced_answers_its_own_delete(self):
        template = deploying(actions=["CREATE", "DELETE"], input_values={"n": "1"})
        inputs = [{"name": "n", "replace_on_change": True}]
        template["resources"]["config"]["properties"]["inputs"] = inputs
        stack = self.demo.begin(template)
        [old] = self.take(settings := self.agent_settings(stack))
        self.answer(old)
        self.demo.wait(stack, "CREATE_COMPLETE")
        template["resources"]["deployment"]["properties"]["input_values"] = {"n": "2"}
        self.demo.request("PUT", stack, {"template": template}, 202)
        [new] = [one for one in self.take(settings, count=2) if one["n"] == "2"]
        self.answer(old, expect=400)
        self.answer(new, result="new")
        [ending] = self.take(settings, "DELETE")
        # Agents send again when a reply is lost.
        self.answer(new, deploy_status_code=1)
        self.answer(ending)
        self.demo.wait(stack, "UPDATE_COMPLETE")
        self.assertEqual({"result": "new"}, self.demo.outputs(stack))

    def test_all_deployments_to_a_server_appear(self):
        template = deploying()
        template["resources"] |= {f"more{n}": deployment() for n in range(9)}
        stack = self.demo.begin(template)
        posted = self.take(self.agent_settings(stack), count=10)
        self.together(self.answer, posted)
        self.demo.wait(stack, "CREATE_COMPLETE")

    def test_an_answer_of_950_kb_is_accepted(self):
        stack = self.demo.begin(deploying())
        [given] = self.take(self.agent_settings(stack))
        self.answer(given, expect=413, result="x" * 2**20)
        self.answer(given, result="x" * 950_000)
        self.demo.wait(stack, "CREATE_COMPLETE")
        self.assertEqual(950_000, len(self.demo.outputs(stack)["result"]))

    def test_without_a_stack_domain_logins_are_refused_before_anything_is_built(self):
        self.restart("[stack_domain]\nstack_user_domain_name =")
        for template in (deploying(LOGINS[0]), deploying(signal=LOGINS[1])):
            body = {"stack_name": "test", "template": template}
            self.assertIn("no stack domain", self.demo.request("POST", "/stacks", body, 400).text)
        self.assertEqual({}, self.leaks())


class CredentialsTest(GuestTest):
    def test_a_key_pair_reads_its_own_server_only(self):
        template = hot({"server": server(), "other": server()})
        stack = self.demo.create(template)
        self.demo.create(template, "twin")
        settings = self.agent_settings(stack)
        self.assertEqual("server", self.describe(settings).findtext(".//LogicalResourceId"))
        self.describe(settings, "other", 403)
        self.describe(settings, expect=403, StackName="twin")
        self.describe(settings, expect=400, Action="DeleteStack")
        others = self.agent_settings(stack, "other")
        self.describe(settings | {"access_key_id": others["access_key_id"]}, "other", 403)
        self.demo.delete(stack)
        self.describe(settings, expect=403)

    def test_a_login_opens_no_other_route_or_resource(self):
        stack = self.demo.begin(deploying(*LOGINS))
        guest = self.log_in(settings := self.agent_settings(stack))
        self.take(settings)
        fields = {"name": "test", "id": stack.rpartition("/")[2], "resource": "deployment"}
        opened = set()
        for route, project in itertools.product(all_routes(), (guest.project, self.demo.project)):
            known = fields | {"project": project}
            path = re.sub(r"{(\w+).*?}", lambda m, known=known: known.get(m[1], "test"), route.path)
            status = guest.request(route.method, URL + path, {"suspend": None}).status_code
            if route.path.startswith("/v1/{project}") and status not in (403, 404):
                opened.add((route.method, route.path, status))
        self.assertEqual(set(), opened)
        self.assertEqual("CREATE_IN_PROGRESS", self.demo.status(stack))
        own = self.resource(stack, "server")["physical_resource_id"]
        self.assertEqual(1, len(guest.get(f"/software_deployments/metadata/{own}")["metadata"]))

    def test_an_access_key_reads_what_its_policy_allows(self):
        resources = {
            "open": typed("RandomString") | {"metadata": {"greeting": "<hello>"}},
            "shut": typed("RandomString"),
            "policy": typed("AccessPolicy", AllowedResources=["open"]),
            "user": typed("AWS::IAM::User", Policies=[ref("policy")]),
            "key": typed("AWS::IAM::AccessKey", UserName=ref("user")),
        }
        key = self.resource(self.demo.create(hot(resources)), "key")
        settings = {
            "metadata_url": f"{URL}/v1/",
            "stack_name": "test",
            "access_key_id": key["physical_resource_id"],
            "secret_access_key": key["attributes"]["SecretAccessKey"],
        }
        metadata = self.describe(settings, "open").findtext(".//Metadata")
        self.assertEqual({"greeting": "<hello>"}, json.loads(metadata))
        self.describe(settings, "shut", 403)
        self.describe(settings | {"secret_access_key": "wrong"}, "open", 403)

    def test_adopted_data_reaches_no_other_guests_user_or_records(self):
        handle = typed("WaitConditionHandle", signal_transport="HEAT_SIGNAL")
        config = typed("SoftwareConfig", config="true")
        stack = self.demo.create(hot({"handle": handle, "config": config}))
        given = json.loads(self.resource(stack, "handle")["attributes"]["signal"])
        data, before = self.demo.get(f"{stack}/export"), self.leaks()
        self.assertIn(given["user_id"], json.dumps(data))
        other = self.client("alt_demo")
        copy = other.create(None, "copy", "ADOPT_COMPLETE", adopt_stack_data=json.dumps(data))
        shown = json.dumps(other.get(f"{copy}/resources/handle"))
        self.assertNotIn(given["user_id"], shown)
        self.assertNotIn(given["password"], shown)
        self.log_in(given).request("POST", f"{copy}/resources/handle/signal", expect=403)
        other.delete(copy)
        self.assertEqual(before, self.leaks())
        self.log_in(given).request("POST", given["alarm_url"], expect=200)
        self.assertEqual(1, len(self.demo.get("/software_configs")["software_configs"]))

    def test_a_deployment_to_an_adopted_server_fails_instead_of_waiting(self):
        stack = self.demo.create(hot({"server": server()}))
        data = self.demo.request("DELETE", f"{stack}/abandon", expect=200).text
        stack = self.demo.create(None, "again", "ADOPT_COMPLETE", adopt_stack_data=data)
        failed = self.demo.update(stack, template=deploying(), ends="UPDATE_FAILED")
        self.assertIn("does not poll", failed["stack_status_reason"])

    def test_an_abandoned_stack_leaves_no_user_and_its_adopter_makes_new_ones(self):
        handle = typed("WaitConditionHandle", signal_transport="HEAT_SIGNAL")
        template = hot({"handle": handle, "config": typed("SoftwareConfig", config="true")})
        data = self.demo.request("DELETE", f"{self.demo.create(template)}/abandon", expect=200).text
        self.assertEqual({}, self.leaks())
        [left] = self.demo.get("/software_configs")["software_configs"]
        self.demo.request("DELETE", f"/software_configs/{left['id']}", expect=204)
        stack = self.demo.create(None, "again", "ADOPT_COMPLETE", adopt_stack_data=data)
        given = json.loads(self.resource(stack, "handle")["attributes"]["signal"])
        self.log_in(given).request("POST", given["alarm_url"], expect=200)
        self.assertEqual(1, len(self.demo.get("/software_configs")["software_configs"]))


class UsersTest(GuestTest):
    HANDLE = typed("WaitConditionHandle", signal_transport="HEAT_SIGNAL")

    def user(self):
        [user] = self.simulator.inventory()["users"].values()
        return user

    def test_a_guests_user_suits_keystones_rules_for_passwords(self):
        settings = self.agent_settings(self.demo.create(hot({"server": server(LOGINS[0])})))
        for kind in ("[a-z]", "[A-Z]", "[0-9]", "[!@#%^&*]"):
            self.assertRegex(settings["password"], kind)
        exemptions = ("password_expiry", "change_password_upon_first_use", "user_inactivity")
        expected = {f"ignore_{one}": True for one in (*exemptions, "lockout_failure_attempts")}
        self.assertEqual(expected, self.user()["options"])
        self.assertEqual(set(), {"row", "suffix"} & settings.keys())
        self.poll(settings)

    def test_a_keystone_without_the_newest_option_gets_the_others(self):
        self.simulator.inject("identity", "PATCH", "users", status=400, count=1)
        self.demo.create(hot({"handle": self.HANDLE}))
        self.assertEqual(3, len(self.user()["options"]))

    def test_a_user_of_an_earlier_release_keeps_its_password_and_its_server(self):
        def issue_as_before(front):
            row_id, service = front._host.unique_id, front._service
            ids = service.domain.issue(row_id, service.keys.secret("heat", row_id))
            front._host.data["heatlite:login"] = {"row": row_id, **ids}
            front._host.commit()

        template = hot({"server": server(LOGINS[0])})
        with mock.patch.object(guest_service._ApiAccess, "issue_login", issue_as_before):
            stack = self.demo.create(template)
        settings, before = self.agent_settings(stack), self.leaks()
        self.assertRegex(settings["password"], "^[0-9a-f]{40}$")
        self.demo.update(stack, template=template)
        template["resources"]["server"]["metadata"] = {"a": "b"}
        self.demo.update(stack, template=template)
        polled = self.poll(settings)
        self.assertEqual((settings, before), (polled["os-collect-config"]["heat"], self.leaks()))
        self.assertEqual("b", polled["a"])

    def test_a_half_made_user_is_given_the_password_that_its_guest_gets(self):
        domain = self.service.domain
        domain.issue("row", "earlier")
        given = domain.issue("row", "later") | domain.login_settings
        self.log_in(given | {"password": "later"})

    def test_a_refused_login_of_the_domains_administrator_is_sent_once(self):
        self.restart("[stack_domain]\nstack_domain_admin_password = changed")
        self.demo.create(hot(dict.fromkeys("abcdef", self.HANDLE)), ends="CREATE_FAILED")
        self.assertEqual(1, sum(call.status == 401 for call in self.simulator.calls))

    def test_a_gateways_404_leaves_no_user_behind(self):
        stack = self.demo.create(hot({"handle": self.HANDLE}))
        self.simulator.inject("identity", "DELETE", "users", status=404, gateway=True, count=2)
        self.demo.delete(stack)
        self.assertEqual({}, self.leaks())


class CfnToolsTest(GuestTest):
    def test_the_metadata_server_always_ends_in_its_port(self):
        booted = server()
        booted["properties"]["user_data_format"] = "HEAT_CFNTOOLS"
        for public, expected in [
            ("https://heat.invalid", "https://heat.invalid:443"),
            ("http://heat.invalid/", "http://heat.invalid:80"),
            ("http://heat.invalid:8004/heat", "http://heat.invalid:8004"),
        ]:
            self.restart(f"[api]\npublic_url = {public}")
            self.demo.begin(hot({"server": booted}))
            [made] = self.until(lambda: self.simulator.inventory()["servers"]).values()
            parts = email.message_from_bytes(base64.b64decode(made["user_data"])).walk()
            [part] = [one for one in parts if one.get_filename() == "cfn-metadata-server"]
            self.assertEqual(expected, part.get_payload(decode=True).decode())
            self.demo.delete("/stacks/test/" + self.demo.get("/stacks")["stacks"][0]["id"])

    def test_a_signature_may_name_the_port_that_the_public_url_implies(self):
        settings = self.agent_settings(self.demo.create(hot({"server": server()})))
        self.restart("[api]\npublic_url = https://heat.invalid")
        self.describe(settings | {"metadata_url": "https://heat.invalid:443/v1/"})
        self.describe(settings | {"metadata_url": "https://heat.invalid:444/v1/"}, expect=403)


class CrashTest(GuestTest):
    def test_sweep_a_crash_at_any_step_neither_doubles_nor_leaks_a_guests_user(self):
        template = hot({"handle": typed("WaitConditionHandle", signal_transport="HEAT_SIGNAL")})
        self.demo.delete(self.demo.create(template))
        half_made = set()
        for steps in itertools.count():
            stack = self.demo.begin(template)
            crashed = self.crash_after(steps)
            half_made.add(tuple(sorted(self.leaks())))
            self.restart()
            # Half are deleted before the new process has taken them up.
            if steps % 2:
                self.demo.wait(stack, "CREATE_COMPLETE")
                given = json.loads(self.resource(stack, "handle")["attributes"]["signal"])
                self.assertEqual([given["user_id"]], self.leaks()["users"])
                self.log_in(given).request("POST", given["alarm_url"], expect=200)
            self.demo.request("DELETE", stack, expect=204)
            crashed |= self.crash_after(steps)
            self.restart()
            self.demo.wait(stack, "DELETE_COMPLETE")
            self.assertEqual({}, self.leaks(), steps)
            if not crashed:
                break
        self.assertLessEqual({(), ("projects",), ("projects", "users")}, half_made)

    def crash_after(self, steps):
        """Whether the work under way got that far."""
        self.fuse.arm(steps)
        # The hub prints what ends a green thread.
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            green.pause(5)
            self._process.close()
        return "Crash" in printed.getvalue()
