import functools
import itertools
from unittest import mock

from heatlite.plugin.collections import Projects, RoleAssignments, Roles
from heatlite.resources.keystone.grants import Granting
from heatlite.scheduler import green
from tests.integration.resources.heat_base import HeatTypeTest, resource, template
from tests.unit.engine.meanwhile import delayed, meanwhile

BROKEN = resource("Test::Thing", fail=True)
READER, MEMBER = ({"role": role, "project": "demo"} for role in ("reader", "member"))


def keystone(kind, **properties):
    return resource(f"OS::Keystone::{kind}", **properties)


def assignment(*roles, user="alt_demo"):
    return keystone("UserRoleAssignment", user=user, roles=list(roles))


class KeystoneTest(HeatTypeTest):
    def setUp(self):
        super().setUp()
        self.sim, self.collection = self.lab.simulator, self.lab.cloud.collection

    def held(self, kind):
        return self.sim.inventory()[kind]

    def names(self, kind):
        return {one["name"]: one["id"] for one in self.held(kind).values()}

    def roles(self):
        ids = [path.rpartition("/")[2] for path in self.held("grants")]
        return sorted(self.collection(Roles).show(one)["name"] for one in ids)

    def test_a_name_that_is_taken_fails_at_once_and_its_owner_stays(self):
        theirs = self.collection(Projects).create({"name": "x"})
        self.assertIn("Duplicate", self.failure(template({"p": keystone("Project", name="x")})))
        self.assertLess(self.now, 1)
        self.lab.delete()
        self.assertEqual({"x": theirs["id"]}, self.names("projects"))

    def test_a_replacement_keeps_the_name_and_a_rollback_gives_it_back(self):
        self.apply(template({"p": keystone("Project", name="x")}))
        original = self.names("projects")
        moved = {"p": keystone("Project", name="x", parent="demo")}
        self.lab.apply(template({**moved, "z": {**BROKEN, "depends_on": "p"}}), rollback=True)
        self.assertEqual(original, self.names("projects"))
        self.apply(template(moved))
        self.assertEqual({"x": self.ids()["p"]}, self.names("projects"))
        self.assertNotEqual(original, self.names("projects"))

    def test_a_retained_object_is_not_renamed_for_a_successor(self):
        self.apply(template({"a": {**keystone("User", name="x"), "deletion_policy": "Retain"}}))
        self.assertIn("is retained", self.refused(template({"b": keystone("User", name="x")})))
        self.assertEqual(["x"], list(self.names("users")))

    def test_naming_the_default_domain_or_leaving_it_out_changes_nothing(self):
        self.apply(template({"u": keystone("User")}))
        for more in ({"domain": "Default"}, {}):
            document = template({"u": keystone("User", **more)})
            self.assertEqual([], list(self.lab.plan(document).changes))
            self.apply(document)

    def test_two_may_swap_names(self):
        self.apply(template({"a": keystone("Role", name="x"), "b": keystone("Role", name="y")}))
        ids = self.ids()
        self.apply(template({"a": keystone("Role", name="y"), "b": keystone("Role", name="x")}))
        self.assertEqual({"y": ids["a"], "x": ids["b"]}, self.names("roles"))

    def test_a_role_that_was_assigned_before_stays(self):
        self.apply(template({"a": assignment(READER)}), name="earlier")
        self.apply(template({"a": assignment(READER, MEMBER)}))
        self.assertEqual(["member", "reader"], self.roles())
        self.lab.delete()
        self.assertEqual(["reader"], self.roles())

    def test_a_role_that_two_stacks_list_stays_until_the_second_is_deleted(self):
        for first, second in itertools.permutations("ab"):
            for name in "ab":
                self.apply(template({"r": assignment(READER)}), name=name)
            self.lab.delete(first)
            self.assertEqual((["reader"], []), (self.roles(), self.lab.engine.drift(second)))
            self.lab.delete(second)
            self.assertEqual([], self.roles())

    def test_a_role_that_a_stack_lists_while_another_revokes_it_stays(self):
        self.apply(template({"r": assignment(READER)}), name="a")
        self.enterContext(delayed("DELETE", 10))
        # Another process would not wait for this one's lock on the grant.
        self.enterContext(mock.patch.object(RoleAssignments, "in_turn", lambda _, key, task: task))
        with meanwhile(lambda: self.lab.delete("a")):
            green.pause(5)
            self.apply(template({"r": assignment(READER)}), name="b")
        self.assertEqual(["reader"], self.roles())
        self.lab.delete("b")
        self.assertEqual([], self.roles())

    def test_a_role_that_another_stack_retains_is_not_revoked(self):
        self.apply(template({"r": assignment(READER) | {"deletion_policy": "Retain"}}), name="a")
        self.apply(template({"r": assignment(READER)}), name="b")
        for name in "ab":
            self.lab.delete(name)
        self.assertEqual(["reader"], self.roles())

    def test_a_role_that_another_stack_gave_is_no_drift_of_its_user(self):
        self.apply(template({"u": keystone("User")}))
        self.apply(template({"r": assignment(READER, user=self.ids()["u"])}), name="other")
        self.assertEqual([], self.lab.engine.drift("test"))

    def test_a_refused_grant_is_not_revoked_once_another_has_made_it(self):
        self.sim.inject("identity", "PUT", status=403, count=1)
        self.failure(template({"a": assignment(READER)}))
        self.apply(template({"a": assignment(READER)}), name="other")
        self.lab.delete()
        self.assertEqual(["reader"], self.roles())

    def test_an_update_touches_only_the_roles_that_differ(self):
        self.apply(template({"a": assignment(READER, MEMBER)}))
        self.sim.calls.clear()
        self.apply(template({"a": assignment({**READER, "project": self.sim.project_id})}))
        self.assertEqual(
            ["DELETE"], [c.method for c in self.changing_calls() if c.method != "HEAD"]
        )
        self.assertEqual(["reader"], self.roles())

    def test_a_role_survives_a_move_between_resources(self):
        user, own = keystone("User"), {"get_resource": "u"}
        for resources in (
            {"u": user, "a": assignment(READER, user=own)},
            {"u": user, "b": assignment(READER, user=own)},
            {"u": keystone("User", roles=[READER])},
            {"u": user, "a": assignment(READER, user=own)},
        ):
            self.apply(template(resources))
            self.assertEqual(["reader"], self.roles())
        self.apply(template({"u": user}))
        self.assertEqual([], self.roles())

    def test_a_role_stays_until_the_last_resource_that_lists_it_is_gone(self):
        by_id = {**READER, "project": self.sim.project_id}
        both = {"a": assignment(READER), "b": assignment(by_id)}
        for removed in both:
            self.apply(template(both))
            self.apply(template({name: one for name, one in both.items() if name != removed}))
            self.assertEqual(["reader"], self.roles())
            self.apply(template({}))
            self.assertEqual([], self.roles())

    def test_resources_that_share_a_role_and_are_deleted_together_revoke_it(self):
        self.sim.inject("identity", latency=1)
        self.apply(template({name: assignment(READER, MEMBER) for name in "abc"}))
        self.lab.delete()
        self.assertEqual([], self.roles())

    def test_a_role_that_a_user_or_group_lists_itself_is_shared_with_an_assignment(self):
        for kind in ("User", "Group"):
            holder = {kind.lower(): {"get_resource": "h"}}
            other = keystone(f"{kind}RoleAssignment", roles=[READER], **holder)
            self.apply(template({"h": keystone(kind), "a": other}))
            self.apply(template({"h": keystone(kind, roles=[READER]), "a": other}))
            self.apply(template({"h": keystone(kind, roles=[READER])}))
            self.assertEqual(["reader"], self.roles())
            self.apply(template({"h": keystone(kind)}))
            self.assertEqual([], self.roles())

    def test_a_role_that_an_update_drops_stays_for_a_resource_that_lists_it(self):
        self.apply(template({"a": assignment(READER, MEMBER)}))
        self.apply(template({"a": assignment(READER, MEMBER), "b": assignment(READER)}))
        self.apply(template({"a": assignment(MEMBER), "b": assignment(READER)}))
        self.assertEqual(["member", "reader"], self.roles())

    def test_a_role_is_never_revoked_on_its_way_to_a_new_resource_or_back(self):
        self.apply(template({"a": assignment(READER)}))
        failing = {"b": assignment(READER), "z": {**BROKEN, "depends_on": "b"}}
        stack = self.lab.apply(template(failing), rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state)
        self.apply(template({"b": assignment(READER)}))
        self.assertNotIn("DELETE", [call.method for call in self.changing_calls()])
        self.lab.delete()
        self.assertEqual([], self.roles())

    def test_sweep_a_handover_of_a_role_survives_a_crash_at_any_step(self):
        for step in itertools.count(1):
            self.apply(template({"a": assignment(READER)}))
            apply = functools.partial(self.apply, template({"b": assignment(READER)}))
            crashed = self.lab.crash(step, apply)
            self.assertEqual(["reader"], self.roles())
            apply()
            self.assertEqual(["reader"], self.roles())
            self.lab.delete()
            self.assertEqual([], self.roles())
            if not crashed:
                break

    def test_a_role_stays_for_a_resource_that_an_earlier_release_stored(self):
        with mock.patch.object(Granting, "_list"):
            self.apply(template({"a": assignment(READER)}))
            self.apply(template({"a": assignment(READER), "b": assignment(READER)}))
        self.apply(template({"b": assignment(READER)}))
        self.assertEqual(["reader"], self.roles())
        self.lab.delete()
        self.assertEqual([], self.roles())

    def test_a_role_that_a_retained_resource_lists_outlives_the_one_that_granted_it(self):
        kept = {**assignment(READER), "deletion_policy": "Retain", "depends_on": "a"}
        self.apply(template({"a": assignment(READER, MEMBER), "b": kept}))
        self.lab.delete()
        self.assertEqual(["reader"], self.roles())

    def test_a_role_stays_for_a_resource_in_a_nested_stack(self):
        group = resource("ResourceGroup", count=2, resource_def=assignment(READER))
        self.apply(template({"a": assignment(READER), "g": {**group, "depends_on": "a"}}))
        self.apply(template({"g": group}))
        self.assertEqual(["reader"], self.roles())
        self.lab.delete()
        self.assertEqual([], self.roles())

    def test_a_retained_role_does_not_go_with_a_successor(self):
        self.apply(template({"a": {**assignment(READER), "deletion_policy": "Retain"}}))
        self.apply(template({"b": assignment(READER, MEMBER)}))
        self.lab.delete()
        self.assertEqual(["reader"], self.roles())

    def test_an_adopted_assignment_still_knows_what_it_granted(self):
        self.apply(template({"a": assignment(READER)}))
        saved = {}
        self.lab.engine.abandon("test", saved.update)
        self.assertEqual(["reader"], self.roles())
        self.lab.engine.adopt("test", saved)
        self.lab.delete()
        self.assertEqual([], self.roles())

    def test_a_lost_membership_is_drift_and_is_repaired(self):
        self.sim.invent("group", "staff")
        document = template({"u": keystone("User", groups=["staff"])})
        self.apply(document)
        (path,) = self.held("grants")
        self.sim.remove("grants", path)
        self.assertEqual(["groups"], list(self.lab.engine.drift("test")[0].properties))
        self.apply(document, repair=True)
        self.assertEqual([path], list(self.held("grants")))

    def grant_by_hand(self, role, holder):
        role_id = self.collection(Roles).find(role)["id"]
        path = f"/v3/projects/{self.sim.project_id}/{holder}/roles/{role_id}"
        self.lab.cloud.rest("identity").request("PUT", path)

    def test_a_role_that_another_gave_is_drift_which_only_a_repair_removes(self):
        for kind in ("User", "Group"):
            self.apply(template({"h": keystone(kind, roles=[READER])}))
            self.grant_by_hand("admin", f"{kind.lower()}s/{self.ids()['h']}")
            document = template({"h": keystone(kind, roles=[MEMBER])})
            self.apply(document)
            self.assertEqual(["admin", "member"], self.roles())
            (drift,) = self.lab.engine.drift("test")
            added = f'{{"role": "admin", "project": "{self.sim.project_id}"}}'
            self.assertEqual({"roles": [added]}, drift.additions)
            self.apply(document, repair=True)
            self.assertEqual(["member"], self.roles())
            self.lab.delete()

    def test_an_assignment_is_no_drift_of_its_user_and_outlives_its_repair(self):
        given = assignment(READER, user={"get_resource": "u"})
        document = template({"u": keystone("User"), "a": given})
        self.apply(document)
        self.assertEqual([], self.lab.engine.drift("test"))
        self.grant_by_hand("admin", f"users/{self.ids()['u']}")
        self.assertEqual(["u"], [one.path for one in self.lab.engine.drift("test")])
        self.apply(document, repair=True)
        self.assertEqual(["reader"], self.roles())

    def test_drift_reads_each_kind_with_one_list(self):
        def reads(count):
            project = keystone("Project")
            group = keystone("Group", roles=[READER, MEMBER])
            many = {"p": project, "g": group}
            self.apply(template({f"{k}{n}": many[k] for k in many for n in range(count)}))
            self.sim.calls.clear()
            self.assertEqual([], self.lab.engine.drift("test"))
            return len(self.sim.calls)

        self.assertEqual(reads(5), reads(25))

    def test_a_password_is_sent_and_never_shown(self):
        self.apply(template({"u": keystone("User", password="first-secret")}))
        document = template({"u": keystone("User", password="second-secret")})
        plan = self.lab.plan(document)
        self.apply(document)
        self.assertEqual("second-secret", self.held("users")[self.ids()["u"]]["password"])
        stored = [path.read_bytes() for path in self.lab.folder.glob("heatlite.db*")]
        self.assertNotIn("-secret", repr([plan, self.lab.events()]))
        self.assertNotIn(b"-secret", b"".join(stored))

    def test_a_name_in_several_domains_needs_its_domain_on_any_page(self):
        self.sim.add("domain", "other")
        other = self.sim.add("user", "alt_demo{other}")
        self.sim.knobs.page_size = 1
        self.assertIn("several users", self.refusal(template({"a": assignment(READER)})))
        self.apply(template({"a": assignment(READER, user="alt_demo{other}")}))
        self.assertIn(other["id"], *self.held("grants"))

    def test_faulty_roles_are_refused_before_anything_is_made(self):
        for role, cause in (
            ({"role": "reader"}, "either a project or a domain"),
            ({**READER, "domain": "default"}, "either a project or a domain"),
            ({**READER, "role": "../none"}, "there is no role '../none'"),
        ):
            self.assertIn(cause, self.refusal(template({"g": keystone("Group", roles=[role])})))
        self.assertEqual([], self.changing_calls())
