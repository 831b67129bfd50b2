"""What the types of Keystone, Swift and Heat itself tell a plan about themselves."""

from heatlite.plugin import Impact, Marker, Unknown
from heatlite.plugin.collections import Projects, Roles
from heatlite.resources.keystone.assignments import UserRoleAssignment
from heatlite.resources.keystone.catalog import Endpoint
from heatlite.resources.keystone.people import User
from heatlite.resources.keystone.tenancy import Project
from heatlite.resources.signals.handles import SwiftSignalHandle
from heatlite.resources.software.deployment import SoftwareDeployment
from heatlite.resources.swift.container import Container
from heatlite.scheduler import TaskRunner
from tests.integration.resources.heat_base import HeatTypeTest, resource, stored_resource
from tests.unit.engine.base import ref, stack

READER = {"role": "reader", "project": "demo"}


def unbuilt(kind, **properties):
    return kind("r", kind.Properties(properties))


class PlanHooksTest(HeatTypeTest):
    def built(self, kind, type_name, **properties):
        self.apply(stack(r=resource(type_name, **properties)))
        return stored_resource(self.lab, kind, "r")

    def move(self, moved):
        moved.host.root_stack_name, moved.host.path = "other", "inner.moved"
        for _ in range(2):
            TaskRunner(moved.perform, "mark")()

    def container_markers(self):
        (container,) = self.lab.simulator.inventory()["containers"].values()
        texts = (text for text in container["headers"].values() if Marker.owns(text))
        return [Marker.on({"description": text}) for text in texts]

    def test_an_object_is_part_of_its_parents_by_id_even_if_the_template_names_them(self):
        self.apply(
            stack(
                d=resource("OS::Keystone::Domain", name="sales"),
                u=resource("OS::Keystone::User", domain=ref("d")),
                p=resource("OS::Keystone::Project", parent="demo"),
                s=resource("OS::Keystone::Service", type="dns"),
                e=resource("OS::Keystone::Endpoint", service=ref("s"), interface="public", url="u"),
                a=resource("OS::Keystone::UserRoleAssignment", user=ref("u"), roles=[READER]),
            )
        )
        ids, role = self.ids(), self.lab.cloud.collection(Roles).find("reader")["id"]
        for kind, name, expected in (
            (User, "u", {ids["d"]}),
            (Project, "p", {"default", self.lab.simulator.project_id}),
            (Endpoint, "e", {ids["s"]}),
            (UserRoleAssignment, "a", {ids["u"], role, self.lab.simulator.project_id}),
        ):
            self.assertEqual(
                expected, set(stored_resource(self.lab, kind, name).lifetime_dependencies())
            )

    def test_unknown_or_missing_properties_give_no_claims_and_no_parts(self):
        for kind in (User, Project, Endpoint, UserRoleAssignment, Container):
            unknown = unbuilt(kind, **dict.fromkeys(kind.Properties.declared(), Unknown()))
            self.assertEqual([], [*unknown.claims(), *unknown.lifetime_dependencies()])
            self.assertEqual([], list(unbuilt(kind).claims()))
            self.assertLessEqual(set(unbuilt(kind).lifetime_dependencies()), {"default"})

    def test_a_name_is_claimed_alone_and_a_grant_by_nobody(self):
        user = unbuilt(User, name="Ann", roles=[READER])
        user.physical_id = "id"
        self.assertEqual(
            {"user ann{default}": False}, {x: user.shares_claim(x) for x in user.claims()}
        )

    def test_only_a_retained_object_that_exists_cannot_release_its_name(self):
        for kind, type_name, collection in (
            (Project, "OS::Keystone::Project", self.lab.cloud.collection(Projects)),
            (Container, "OS::Swift::Container", self.lab.cloud.objects),
        ):
            holder = self.built(kind, type_name, name="x")
            claims = set(holder.claims())
            self.assertIsNone(holder.release_obstacle(claims))
            holder.host.retained = True
            self.assertIn("is retained", holder.release_obstacle(claims))
            collection.delete(holder.physical_id)
            self.assertIsNone(holder.release_obstacle(claims))

    def test_an_update_alters_only_the_attributes_that_follow_from_it(self):
        deployment = unbuilt(SoftwareDeployment, server="s")
        created_only = unbuilt(SoftwareDeployment, server="s", actions=["CREATE"])
        for one, attribute, changed, expected in (
            (unbuilt(User), "name", {"email"}, False),
            (unbuilt(User), "name", {"name"}, True),
            (unbuilt(User), "show", {"email"}, True),
            (unbuilt(Container), "WebsiteURL", {"X-Container-Meta"}, False),
            (unbuilt(Container), "HeadContainer", {"X-Container-Meta"}, True),
            (unbuilt(SwiftSignalHandle), "curl_cli", set(), False),
            (deployment, "deploy_stdout", set(), False),
            (deployment, "deploy_stdout", {"input_values"}, True),
            (created_only, "deploy_stdout", {"input_values"}, False),
            (created_only, "deploy_stdout", {"actions"}, True),
        ):
            self.assertEqual(
                expected, one.update_alters(attribute, changed), (one, attribute, changed)
            )

    def test_a_move_rewrites_the_marker_of_a_container_or_a_mailbox(self):
        for kind, type_name in (
            (Container, "OS::Swift::Container"),
            (SwiftSignalHandle, "SwiftSignalHandle"),
        ):
            moved = self.built(kind, type_name)
            (before,) = self.container_markers()
            self.move(moved)
            moved_marker = Marker("other", "inner.moved", before.attempt)
            self.assertEqual([moved_marker], self.container_markers())

    def test_a_move_adds_no_marker_to_a_container(self):
        container = self.built(Container, "OS::Swift::Container")
        self.lab.cloud.objects.unmark(container.physical_id, container.host.unique_id)
        self.move(container)
        self.assertEqual([], self.container_markers())

    def test_a_move_rewrites_a_marker_in_keystone_and_leaves_a_description(self):
        projects = self.lab.cloud.collection(Projects)
        project = self.built(Project, "OS::Keystone::Project")
        attempt = Marker.on(projects.get(project.physical_id)).attempt
        self.move(project)
        moved_marker = Marker("other", "inner.moved", attempt)
        self.assertEqual(moved_marker, Marker.on(projects.get(project.physical_id)))
        self.move(self.built(Project, "OS::Keystone::Project", description="ours"))
        self.assertEqual("ours", projects.get(project.physical_id)["description"])

    def test_losing_a_generated_secret_erases_data(self):
        user = resource("AWS::IAM::User")
        secrets = {
            "password": resource("RandomString"),
            "key": resource("AWS::IAM::AccessKey", UserName=ref("user")),
            "handle": resource("SwiftSignalHandle"),
        }
        self.apply(stack(user=user, **secrets))
        impacts = {one.path: one.impact for one in self.lab.plan(stack(user=user)).changes}
        self.assertEqual(dict.fromkeys(secrets, Impact.ERASES), impacts)
