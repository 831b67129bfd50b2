"""A declared type acts on the right object, whatever has become of names, replies and statuses."""

import re

import testtools

from heatlite.plugin import ByFields, InMetadata, InName, RestResource, Schema, Status, prop
from heatlite.plugin.collections import SecurityGroups
from heatlite.scheduler import green
from heatlite.simulator.api import Reply
from heatlite.store.operation import Takeover
from heatlite.testing import Lab
from tests.unit.engine.meanwhile import meanwhile
from tests.unit.plugin.test_declarations import (
    TYPES,
    DeclarationTest,
    Disk,
    Disks,
    Net,
    Nets,
    Plug,
    Plugs,
    Ranges,
    stack,
)


class Guarded(Plug):
    class Properties(Plug.Properties):
        groups: list[str] = prop(
            "Its groups.", default=[], field="security_groups", refers=SecurityGroups, update=True
        )


def variant(kind, **declarations):
    """The type `kind`, in a collection that differs in those declarations."""
    return type("Kind", (kind,), {"collection": type("Kinds", (kind.collection,), declarations)})


class Case(DeclarationTest):
    def setUp(self):
        testtools.TestCase.setUp(self)

    def begin(self, kind):
        self.lab = self.enterContext(Lab(TYPES | {"It": kind}))

    def make(self, kind, name):
        return self.lab.cloud.collection(kind).create({"name": name})["id"]

    def pass_on(self, kind, holder, name):
        """Give the name to a new object, and return its id."""
        self.lab.cloud.collection(kind).update(holder, {"name": "former"})
        return self.make(kind, name)


class NameTest(Case):
    def setUp(self):
        super().setUp()
        self.begin(Guarded)

    def guarded(self, group, **more):
        return stack(it=("It", {"net": "private", "groups": [group]}), **more)

    def test_a_name_that_comes_back_after_its_id_is_looked_up_again(self):
        first = self.make(Nets, "lan")
        for net in ("lan", first):
            self.apply(stack(it=("Plug", {"net": net})))
        second = self.pass_on(Nets, first, "lan")
        self.apply(stack(it=("Plug", {"net": "lan"})))
        self.assertEqual(second, self.record(Plugs)["network_id"])

    def test_so_is_one_that_comes_back_after_another_name_or_a_failed_update(self):
        self.make(SecurityGroups, "a")
        holder = self.make(SecurityGroups, "b")
        self.apply(self.guarded("a"))
        for fails in (True, False):
            if fails:
                self.lab.simulator.inject("network", "PUT", "/ports/", status=400, count=1)
            self.assertEqual(fails, self.lab.apply(self.guarded("b"), rollback=False).failed)
            self.apply(self.guarded("a"))
            holder = self.pass_on(SecurityGroups, holder, "b")
            self.apply(self.guarded("b"))
            self.assertEqual([holder], self.record(Plugs)["security_groups"])
            self.apply(self.guarded("a"))

    def test_a_rollback_returns_to_the_object_and_not_to_its_namesake(self):
        first = self.make(SecurityGroups, "a")
        self.make(SecurityGroups, "b")
        self.apply(self.guarded("a"))
        self.pass_on(SecurityGroups, first, "a")
        failing = self.guarded("b", bad=("OS::Heat::TestResource", {"fail": True}))
        failing["resources"]["bad"]["depends_on"] = "it"
        self.assertEqual("ROLLBACK_COMPLETE", self.lab.apply(failing, rollback=True).record.state)
        self.assertEqual([first], self.record(Plugs)["security_groups"])

    def test_an_object_that_was_taken_over_tells_what_its_name_stood_for(self):
        first = self.make(Nets, "lan")
        plug = self.lab.cloud.collection(Plugs).create({"network_id": first})["id"]
        self.apply(stack(it=("Plug", {"net": "lan"})), moves={"it": Takeover(plug)})
        second = self.pass_on(Nets, first, "lan")
        self.assertEqual([], self.lab.plan(stack(it=("Plug", {"net": first}))).changes)
        [change] = self.lab.plan(stack(it=("Plug", {"net": second}))).changes
        self.assertEqual("replace", change.action.value)

    def test_one_name_in_two_collections_of_one_noun_is_two_objects(self):
        ranges = self.lab.cloud.collection(type("Others", (Ranges,), {"noun": "net"}))
        net = self.make(Nets, "private-subnet")
        self.assertEqual(net, self.lab.cloud.collection(Nets).find("private-subnet")["id"])
        self.assertNotEqual(net, ranges.find("private-subnet")["id"])


class SecretTest(Case):
    def test_a_secret_that_is_a_name_is_not_stored_in_clear(self):
        class Named(variant(Plug, marker=ByFields("name"))):
            class Properties(Plug.Properties):
                name: str = prop("Its name.")

        self.begin(Named)
        self.make(Nets, "hush-net")
        template = stack(it=("It", {"net": {"get_param": "a"}, "name": {"get_param": "b"}}))
        template["parameters"] = {name: {"type": "string", "hidden": True} for name in "ab"}
        self.apply(template, parameters={"a": "hush-net", "b": "hush-plug"})
        stored = b"".join(one.read_bytes() for one in self.lab.folder.iterdir() if one.is_file())
        self.assertIn(self.id_of().encode(), stored)
        self.assertEqual([], re.findall(rb"hush-\w+", stored))

    def test_what_has_replaced_a_secret_entry_is_not_shown_as_an_addition(self):
        self.begin(Net)
        template = stack(it=("OS::Neutron::Net", {"tags": [{"get_param": "a"}]}))
        template["parameters"] = {"a": {"type": "string", "hidden": True, "default": "hush-old"}}
        self.apply(template)
        self.lab.cloud.network.networks.update(self.id_of(), {"tags": ["hush-new"]})
        self.assertEqual(1, len(self.drift()["it"].additions["tags"]))
        self.assertNotIn("hush", repr((self.drift(), self.lab.plan(template, repair=True).changes)))
        self.apply(template, repair=True)
        self.assertEqual(["hush-old"], self.record(Nets)["tags"])


class StrangerTest(Case):
    """The request for the stack's own object is lost, and meanwhile a stranger's is made."""

    def assert_spared(self, kind, **stranger):
        self.begin(kind)
        self.lab.simulator.inject("network", "POST", drop="before", status=None, count=1)
        with meanwhile(lambda: self.lab.apply(stack(it=("It", {"name": "mine"})))):
            green.pause(1)
            theirs = self.lab.cloud.collection(Nets).create(stranger)["id"]
        self.assertNotEqual(theirs, self.id_of())
        self.lab.delete()
        self.assertEqual({"networks": [theirs]}, self.lab.leaks())

    def test_where_the_service_ignores_a_filter(self):
        kind = variant(Net, marker=ByFields("name"), listed=lambda self, **_: Nets.listed(self))
        self.assert_spared(kind, name="mine-too")

    def test_where_a_list_shows_other_projects(self):
        self.assert_spared(variant(Net, marker=ByFields("name")), name="mine", project_id="f" * 32)


class MarkerPlaceTest(Case):
    def test_a_marker_in_a_map_of_any_name_finds_a_lost_stack(self):
        class Labelled(Disks):
            marker = InMetadata(field="labels")

            def create(self, fields):
                return super().create({"size": 1, "metadata": fields["labels"]})

            def normalised(self, record):
                return {**record, "labels": record["metadata"], "metadata": {}}

        self.begin(type("Kind", (Disk,), {"collection": Labelled}))
        self.apply(stack(it=("It", {})))
        found = self.lab.cloud.collection(Labelled).of_stack("test")
        self.assertEqual([(self.id_of(), "it")], [(one["id"], m.path) for one, m in found])

    def test_a_marker_in_metadata_needs_no_word_on_filters(self):
        self.begin(variant(Disk, filters=None))
        self.lab.simulator.inject("block-storage", "POST", drop="after", count=1)
        self.apply(stack(it=("It", {})))
        self.assertEqual({"volumes": [self.id_of()]}, self.lab.leaks())

    def test_a_marker_does_not_stay_as_the_name_of_a_type_that_has_none(self):
        class Nameless(RestResource):
            collection, Properties = type("Kinds", (Nets,), {"marker": InName()}), Schema

        self.begin(Nameless)
        self.apply(stack(it=("It", {})))
        self.assertRegex(self.record(Nets)["name"], "^test-it-")


class DeleteTest(Case):
    def broken_disk(self):
        self.begin(Disk)
        self.apply(stack(it=("It", {})))
        self.lab.simulator.set("volumes", self.id_of(), status="error")
        return self.id_of()

    def test_a_failed_object_may_keep_its_status_while_it_is_deleted(self):
        def still_failed(cloud, request, answer):
            reply = answer(cloud, request)
            if "volume" in (reply.body or ()):
                reply.body["volume"] = reply.body["volume"] | {"status": "error"}
            return reply

        self.broken_disk()
        self.lab.simulator.knobs.layers.append(still_failed)
        self.assertEqual(
            ("DELETE_COMPLETE", {}), (self.lab.delete().record.state, self.lab.leaks())
        )

    def test_one_that_stays_fails_the_delete(self):
        def ignoring(cloud, request, answer):
            return Reply(202, None) if request.method == "DELETE" else answer(cloud, request)

        self.broken_disk()
        self.lab.simulator.knobs.layers.append(ignoring)
        self.assertIn("went to status error", self.lab.delete().record.reason)

    def test_a_text_in_place_of_a_set_of_statuses_is_an_error(self):
        self.assertRaises(TypeError, Status, ready="ACTIVE")
