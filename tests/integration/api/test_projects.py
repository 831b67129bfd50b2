"""Who may do what, and the credentials on which a stack's work runs."""

import dataclasses
import hashlib
import os
import re

import mock
from keystoneauth1.identity import v3

from heatlite.scheduler import green
from tests.integration.api.base import URL, Client, ServiceTest, hot, slow
from tests.unit.engine.base import volume

LATE_DISK = {"wait": slow(210), "disk": volume() | {"depends_on": "wait"}}
NESTED = {
    "template": hot({"inner": {"type": "inner.yaml"}}),
    "files": {"inner.yaml": str(hot(LATE_DISK))},
}
_ACTION = {"alarm_actions": ["trust+https://example.org/up"]}
ALARM = hot({"alarm": {"type": "OS::Aodh::EventAlarm", "properties": _ACTION}})


class PeopleTest(ServiceTest):
    def setUp(self):
        super().setUp()
        self.admin = self.client("admin")

    def keystone(self, method, path, body=None, client=None):
        url = self.simulator.cloud_config()["auth"]["auth_url"] + path
        headers = {"X-Auth-Token": (client or self.admin).token}
        return self.session.request(url, method, json=body, headers=headers)

    def colleague(self, name, role="member"):
        """Another user of demo's project."""
        user = self.keystone("POST", "/users", {"user": {"name": name, "password": "p"}})
        [role] = self.keystone("GET", f"/roles?name={role}").json()["roles"]
        grant = f"/users/{user.json()['user']['id']}/roles/{role['id']}"
        self.keystone("PUT", f"/projects/{self.demo.project}{grant}")
        return self.client(username=name, password="p")

    def revoke_credentials(self, client):
        self.keystone("DELETE", f"/users/{client.access.user_id}")

    def trusts(self):
        return self.simulator.inventory()["trusts"]


class SeparationTest(PeopleTest):
    def test_another_projects_path_is_forbidden_and_its_stack_is_unknown(self):
        url, other = self.demo.create(hot()), self.client("alt_demo")
        other.get(url, 403)
        other.get(url.replace(self.demo.project, other.project), 404)
        other.get(f"/stacks/{url.split('/')[-1]}", 404)
        self.assertEqual([], other.get("/stacks")["stacks"])
        other.get("/stacks?global_tenant=true", 403)
        self.assertNotEqual(url, other.create(hot()))

    def test_a_request_needs_a_valid_token_whatever_its_headers_claim(self):
        claims = {"X-Identity-Status": "Confirmed", "X-Project-Id": self.demo.project}
        for token in ("", "made-up"):
            self.demo.request("GET", "/stacks", None, 401, claims | {"X-Auth-Token": token})

    def test_a_reader_only_reads(self):
        url, reader = self.demo.create(hot({"a": slow()})), self.colleague("reader", "reader")
        self.assertEqual({"a"}, reader.resources(url).keys())
        for method, path, body in (
            ("POST", "/stacks", {"stack_name": "b", "template": hot()}),
            ("PATCH", url, {}),
            ("POST", f"{url}/actions", {"suspend": None}),
            ("GET", f"{url}/export", None),
            ("DELETE", url, None),
        ):
            reader.request(method, path, body, 403)

    def test_the_operators_policy_file_takes_effect(self):
        rules = self.folder / "rules.yaml"
        rules.write_text('{"stacks:delete": "!", "resource_types:OS::Cinder::Volume": "!"}')
        self.restart(f"[oslo_policy]\npolicy_file = {rules}")
        self.demo.request("DELETE", self.demo.create(hot()), expect=403)
        group = {"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": volume()}}
        for resource in (volume(), group):
            body = {"stack_name": "b", "template": hot({"a": resource})}
            self.demo.request("POST", "/stacks", body, 403)

    def test_only_an_empty_patch_counts_as_no_change(self):
        rules = self.folder / "rules.yaml"
        rules.write_text('{"stacks:update_patch": "!", "stacks:update_no_change": ""}')
        self.restart(f"[oslo_policy]\npolicy_file = {rules}")
        url = self.demo.create(hot())
        self.demo.update(url, "PATCH", parameters={}, files={}, tags=None)
        for body in ({"tags": ""}, {"disable_rollback": False}, {"timeout_mins": 0}):
            self.demo.request("PATCH", url, body, 403)

    def test_an_administrators_update_builds_in_the_stacks_own_project(self):
        url = self.demo.create(hot())
        self.admin.update(url, template=hot({"disk": volume()}))
        [disk] = self.simulator.inventory()["volumes"]
        endpoint = self.demo.access.service_catalog.url_for("block-storage")
        listed = self.session.get(f"{endpoint}/volumes", headers={"X-Auth-Token": self.demo.token})
        self.assertEqual([disk], [one["id"] for one in listed.json()["volumes"]])
        [trust] = self.trusts().values()
        self.assertEqual(self.demo.access.user_id, trust["trustor_user_id"])
        self.admin.delete(url)
        self.assertEqual({}, self.leaks())


class TrustTest(PeopleTest):
    def test_work_outlasts_the_token_that_asked_for_it_in_nested_stacks_too(self):
        self.simulator.knobs.token_lifetime = 200
        url = self.client().begin(**NESTED)
        self.demo.wait(url, "CREATE_COMPLETE")
        self.assertEqual(1, len(self.leaks()["volumes"]))

    def test_without_a_trust_work_runs_on_the_token_and_says_when_that_has_expired(self):
        self.simulator.inject("identity", "POST", "trusts", status=403)
        self.demo.create(hot({"disk": volume()}), "quick")
        self.simulator.knobs.token_lifetime = 200
        url = self.client().begin(**NESTED)
        reason = self.demo.wait(url, "CREATE_FAILED")["stack_status_reason"]
        self.assertIn("authentication expired", reason)

    def test_a_user_whose_roles_come_from_a_mapped_group_works_on_the_token(self):
        self.simulator.behave_as("federated")
        user = Client(self, v3.OidcAccessToken(**self.simulator.cloud_config()["auth"]))
        url = user.create(hot({"disk": volume()}))
        user.update(url, template=hot({"disk": volume(2)}))
        self.assertEqual({}, self.trusts())
        user.delete(url)
        self.assertEqual(({}, {}), (self.trusts(), self.leaks()))

    def test_a_trust_that_the_caller_may_not_read_is_kept_and_later_given_back(self):
        url = self.demo.create(hot({"disk": volume()}))
        trusts = self.trusts()
        green.pause(61)
        # Keystone's api/trusts.py, _check_delegated_token, for an application credential.
        for method, path in (("GET", "trusts/"), ("POST", "trusts")):
            self.simulator.inject("identity", method, path, status=403)
        self.demo.delete(url)
        self.assertEqual(trusts, self.trusts())
        green.pause(1300)
        self.assertEqual({}, self.trusts())

    def test_a_withdrawn_trust_that_the_caller_may_not_read_is_not_used(self):
        url = self.demo.create(hot({"disk": volume()}))
        [trust] = self.trusts()
        self.keystone("DELETE", f"/OS-TRUST/trusts/{trust}", client=self.demo)
        green.pause(61)
        self.simulator.inject("identity", "GET", "trusts/", status=403)
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())
        green.pause(1300)
        self.assertEqual([], self.service.store.documents.find("trust"))

    def test_a_trust_is_not_forgotten_while_the_services_own_login_is_refused(self):
        self.demo.delete(self.demo.create(hot()))
        fault = self.simulator.inject("identity", "POST", "auth/tokens", status=401)
        with self.assertLogs("heatlite"):
            green.pause(1300)
        fault.remove()
        green.pause(700)
        self.assertEqual({}, self.trusts())

    def test_a_trust_that_cannot_be_given_back_does_not_hold_up_the_others(self):
        for client in (self.demo, self.client("alt_demo")):
            client.delete(client.create(hot()))
        first, _ = self.service.store.documents.find("trust")
        fault = self.simulator.inject("identity", "DELETE", first.id, status=403)
        green.pause(1300)
        self.assertEqual([first.id], list(self.trusts()))
        fault.remove()
        green.pause(700)
        self.assertEqual({}, self.trusts())

    def test_a_stack_outlives_its_creator(self):
        creator = self.colleague("creator")
        kept, dropped = (creator.create(hot({"disk": volume()}), name) for name in "ab")
        self.revoke_credentials(creator)
        self.assertEqual({}, self.trusts())
        self.demo.update(kept, template=hot({"disk": volume(2)}))
        self.demo.delete(dropped)
        self.demo.delete(kept)
        self.assertNotIn("volumes", self.leaks())

    def test_aodh_can_make_its_own_trust_from_the_services_token(self):
        url = self.demo.create(ALARM)
        own, aodhs = self.trusts().values()
        self.assertEqual(own["id"], aodhs["redelegated_trust_id"])
        self.demo.delete(url)
        green.pause(1300)
        self.assertEqual({}, self.trusts())

    def test_an_alarm_keeps_its_trust_when_another_user_takes_the_stack_over(self):
        url = self.demo.create(ALARM)
        first = self.trusts()
        self.colleague("successor").update(url, "PATCH")
        green.pause(1300)
        self.assertLess(first.keys(), self.trusts().keys())
        self.demo.delete(url)
        green.pause(1300)
        self.assertEqual({}, self.trusts())

    def as_an_earlier_release_left_it(self):
        url = self.demo.create(hot())
        [trust] = self.service.store.documents.find("trust")
        self.simulator.set("trusts", trust.id, redelegation_count=0)
        grantor = f"{self.demo.access.user_id} {sorted(self.demo.access.role_ids)}"
        lookup = hashlib.sha256(grantor.encode()).hexdigest()
        self.service.store.documents.put(dataclasses.replace(trust, lookup=lookup))
        return url

    def test_a_trust_that_cannot_be_redelegated_is_replaced_by_the_next_update(self):
        self.demo.update(self.as_an_earlier_release_left_it(), template=ALARM)
        green.pause(1300)
        self.assertEqual([3, 0], [one["redelegation_count"] for one in self.trusts().values()])

    def test_a_trust_that_cannot_be_redelegated_serves_a_caller_who_can_grant_no_other(self):
        url = self.as_an_earlier_release_left_it()
        self.simulator.inject("identity", "POST", "trusts", status=403)
        self.simulator.knobs.token_lifetime = 200
        self.client().request("PUT", url, NESTED, 202)
        self.demo.wait(url, "UPDATE_COMPLETE")

    def scalable(self, creator):
        member = {"min_size": 0, "max_size": 5, "resource": volume()}
        policy = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
        policy["auto_scaling_group_id"] = {"get_resource": "group"}
        resources = {
            "group": {"type": "OS::Heat::AutoScalingGroup", "properties": member},
            "up": {"type": "OS::Heat::ScalingPolicy", "properties": policy},
        }
        return creator.create(hot(resources))

    def assert_scales(self, url):
        self.demo.request("POST", f"{url}/resources/up/signal", expect=200)
        green.pause(30)
        self.assertEqual(1, len(self.leaks()["volumes"]))

    def test_an_update_renews_the_credentials_on_which_signals_act(self):
        creator = self.colleague("creator")
        url = self.scalable(creator)
        self.demo.update(url, "PATCH")
        self.revoke_credentials(creator)
        self.assert_scales(url)

    def test_a_readers_check_leaves_the_stack_its_credentials(self):
        url, reader = self.scalable(self.demo), self.colleague("reader", "reader")
        reader.request("POST", f"{url}/actions", {"check": None}, 200)
        self.demo.wait(url, "CHECK_COMPLETE")
        self.revoke_credentials(reader)
        self.assert_scales(url)

    def test_an_empty_patch_by_a_token_that_grants_no_trust_leaves_the_stack_its_own(self):
        url = self.scalable(self.demo)
        self.simulator.inject("identity", "POST", "trusts", status=403)
        self.simulator.knobs.token_lifetime = 200
        self.colleague("alarm").update(url, "PATCH")
        green.pause(300)
        self.assert_scales(url)

    def test_a_trust_that_its_user_has_withdrawn_is_granted_anew(self):
        url = self.demo.create(hot({"disk": volume()}))
        [trust] = self.trusts()
        self.keystone("DELETE", f"/OS-TRUST/trusts/{trust}", client=self.demo)
        green.pause(61)
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())

    def test_a_check_that_fails_does_not_pass_a_withdrawn_trust_as_alive(self):
        url = self.demo.create(hot({"disk": volume()}))
        [trust] = self.trusts()
        self.keystone("DELETE", f"/OS-TRUST/trusts/{trust}", client=self.demo)
        green.pause(61)
        fault = self.simulator.inject("identity", "GET", "trusts/", status=401)
        self.demo.request("DELETE", url, None, 403)
        fault.remove()
        self.demo.delete(url)
        self.assertEqual({}, self.leaks())

    def test_no_password_from_netrc_goes_with_the_check_of_a_token(self):
        netrc = self.folder / "netrc"
        netrc.write_text("default login somebody password elsewhere\n")
        self.enterContext(mock.patch.dict(os.environ, NETRC=str(netrc)))
        self.session.session.auth = None
        self.restart()
        sent = []
        self.session.session.hooks["response"] = [lambda reply, **_: sent.append(reply.request)]
        self.demo.get("/stacks")
        self.assertEqual({None}, {request.headers.get("Authorization") for request in sent})

    def test_a_trust_is_checked_after_an_idle_spell_without_a_login(self):
        self.demo.create(hot(), "a")
        green.pause(1300)
        earlier = len(self.simulator.calls)
        self.demo.create(hot(), "b")
        calls = self.simulator.calls[earlier:]
        self.assertEqual(1, sum("/trusts/" in call.path for call in calls))
        self.assertEqual([], [call.path for call in calls if call.method == "POST"])

    def test_a_trust_in_a_former_trustee_is_not_used(self):
        url = self.demo.create(hot({"disk": volume()}))
        self.colleague("successor")
        login = self.simulator.service_config().split("[trustee]")[1].split("[")[0]
        login = re.sub("username = .*", "username = successor", login)
        self.restart("[trustee]" + re.sub("password = .*", "password = p", login))
        green.pause(61)
        self.demo.delete(url)
        self.assertNotIn("volumes", self.leaks())

    def test_stacks_share_a_trust_which_is_given_back_after_the_last(self):
        first, second = (self.demo.create(hot(), name) for name in "ab")
        self.demo.delete(first)
        green.pause(1300)
        self.assertEqual(1, len(self.trusts()))
        self.demo.delete(second)
        green.pause(1300)
        self.assertEqual({}, self.trusts())

    def test_a_trust_whose_reply_was_lost_is_found_again(self):
        self.simulator.inject("identity", "POST", "trusts", drop="after", count=1)
        self.demo.request("POST", "/stacks", {"stack_name": "test", "template": hot()}, 503)
        self.restart()
        self.demo.create(hot({"disk": volume()}))
        self.assertEqual(1, len(self.trusts()))

    def test_no_token_or_hidden_value_is_stored_in_clear_or_logged(self):
        self.simulator.inject("identity", "POST", "trusts", status=403)
        hidden = {"type": "string", "hidden": True, "constraints": [{"length": {"max": 12}}]}
        template = hot({"a": volume(size={"get_param": "secret"})}, parameters={"secret": hidden})
        with self.assertLogs("heatlite", "DEBUG") as log:
            for secret in ("hush-hush", "hush-hush-too-long"):
                body = {"stack_name": "a", "template": template, "parameters": {"secret": secret}}
                for path in ("/stacks", "/stacks/preview"):
                    self.assertNotIn("hush", self.demo.request("POST", path, body, 400).text)
            template["resources"] = {"a": volume(name={"get_param": "secret"})}
            self.demo.create(template, parameters={"secret": "hush-hush"})
        files = [path.read_bytes() for path in self.folder.rglob("*") if path.is_file()]
        for secret in ("hush-hush", self.demo.token):
            self.assertNotIn(secret.encode(), b"".join(files) + str(log.output).encode())


class CatalogTest(ServiceTest):
    def test_the_region_and_the_interface_choose_the_endpoints(self):
        body = {"stack_name": "test", "template": hot({"disk": volume()})}
        self.restart("[api]\nregion_name = Elsewhere")
        self.assertIn("Elsewhere", self.demo.request("POST", "/stacks", body, 400).text)
        self.restart("[api]\nregion_name = RegionOne\ninterface = nowhere")
        self.assertIn("has no", self.demo.request("POST", "/stacks", body, 400).text)
        self.restart("[api]\nregion_name = RegionOne\ninterface = public")
        self.assertTrue(self.demo.create(body["template"]).startswith(URL))


class OtherProjectTest(ServiceTest):
    def test_a_server_on_a_private_network_of_any_project_is_built_and_deleted(self):
        port = {"network": {"get_resource": "net"}}
        image = {"image": "cirros", "flavor": "m1.tiny"}
        resources = {
            "net": {"type": "OS::Neutron::Net"},
            "subnet": {"type": "OS::Neutron::Subnet", "properties": port | {"cidr": "10.9.0.0/24"}},
            "port": {"type": "OS::Neutron::Port", "properties": port},
            "vm": {
                "type": "OS::Nova::Server",
                "properties": image | {"networks": [{"port": {"get_resource": "port"}}]},
            },
        }
        other = self.client("alt_demo")
        other.delete(other.create(hot(resources)))
        self.assertEqual({}, self.leaks())
