"""What a plugin gets by declaring its collection and its properties."""

from typing import Any

import testtools

from heatlite.plugin import (
    ByFields,
    InDescription,
    InMetadata,
    InName,
    Resource,
    RestCollection,
    RestResource,
    Schema,
    Singleton,
    Status,
    prop,
)
from heatlite.plugin.collections import Encryptions
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab, check_lifecycle


class Disks(RestCollection):
    service, path, key, noun, detail = "block-storage", "/volumes", "volume", "disk", "/detail"
    marker, filters = InMetadata(), ("name",)
    status = Status({"available"}, {"creating"}, failed={"error"}, deleting={"deleting"})


class Disk(RestResource):
    collection = Disks

    class Properties(Schema):
        size: int = prop("GiB.", default=1)
        name: str | None = prop("Name.", default=None, update=True)
        labels: dict[str, Any] = prop(
            "Labels.", default={}, field="metadata", shared=True, update=True
        )


class Nets(RestCollection):
    service, path, key, noun, has_parts = "network", "/v2.0/networks", "network", "net", True


class Ranges(RestCollection):
    service, path, key, noun = "network", "/v2.0/subnets", "subnet", "range"


class Plugs(RestCollection):
    service, path, key, noun = "network", "/v2.0/ports", "port", "plug"


class Net(RestResource):
    collection = Nets

    class Properties(Schema):
        name: str | None = prop("Name.", default=None, update=True)
        description: str | None = prop("Text.", default=None, update=True)


class Range(RestResource):
    collection = Ranges

    class Properties(Schema):
        net: str = prop("Its net.", field="network_id", refers=Nets, completes=True)
        cidr: str = prop("Its range.")
        ip_version: int = prop("Its version.", default=4)


class Address(Schema):
    range: str = prop("Where it is from.", field="subnet_id", refers=Ranges)


class Plug(RestResource):
    collection = Plugs

    class Properties(Schema):
        net: str = prop("Its net.", field="network_id", refers=Nets)
        addresses: list[Address] | None = prop(
            "Addresses.", default=None, field="fixed_ips", update=True
        )
        owner: str | None = prop(
            "Its user.", default=None, field="device_owner", blank="", update=True
        )


TYPES = {kind.__name__: kind for kind in (Disk, Net, Range, Plug)}


def stack(**resources):
    return {
        "resources": {
            name: {"type": kind, "properties": values} for name, (kind, values) in resources.items()
        }
    }


class DeclarationTest(testtools.TestCase):
    types = TYPES

    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(self.types))

    def apply(self, template, **options):
        result = self.lab.apply(template, **options)
        self.assertFalse(result.failed, result.record.reason)

    def id_of(self, name="it"):
        return self.lab.resources()[name].physical_id

    def record(self, kind, name="it"):
        return self.lab.cloud.collection(kind).get(self.id_of(name))

    def drift(self):
        return {one.path: one for one in self.lab.engine.drift("test")}


class MarkerTest(DeclarationTest):
    def test_sweep_a_marker_in_metadata_survives_crashes(self):
        check_lifecycle(
            Disk, {"labels": {"a": "1"}}, update={"labels": {"b": "2"}}, replace={"size": 2}
        )

    def test_sweep_the_other_strategies_survive_crashes(self):
        for strategy in (InDescription("name"), InName(), ByFields("name")):
            marked = type("Marked", (Nets,), {"marker": strategy})
            kind = type("Kind", (Net,), {"collection": marked})
            check_lifecycle(
                kind, {"name": "mine", "description": "first"}, update={"description": None}
            )

    def test_sweep_a_singleton_that_has_the_id_of_its_parent_survives_crashes(self):
        class Ciphers(Encryptions):
            marker = Singleton()

            def delete(self, object_id):
                self.request("DELETE", self.show(object_id)["encryption_id"])

        class Cipher(RestResource):
            collection = Ciphers

            class Properties(Schema):
                parent: str = prop("Its volume type.", field=None)
                provider: str = prop("Its format.", default="luks")
                control_location: str = prop("Who encrypts.", default="front-end")

            @property
            def objects(self):
                return self.cloud.collection(Ciphers, self.props.parent)

        parent = {"type": "OS::Cinder::VolumeType", "properties": {"name": "safe"}}
        check_lifecycle(Cipher, {"parent": {"get_resource": "type"}}, resources={"type": parent})

    def test_an_object_without_a_marker_is_not_confused_with_an_older_one(self):
        marked = type("Marked", (Nets,), {"marker": ByFields("name")})
        with Lab({"Net": type("Kind", (Net,), {"collection": marked})}) as lab:
            older = lab.cloud.collection(Nets).create({"name": "mine"})["id"]
            lab.simulator.inject(service="network", method="POST", drop="after", count=1)
            lab.apply(stack(it=("Net", {"name": "mine"})))
            self.assertEqual(2, len(lab.leaks()["networks"]))
            lab.delete()
            self.assertEqual({"networks": [older]}, lab.leaks())

    def test_a_marker_outlives_an_update_is_hidden_and_is_not_retained(self):
        template = stack(it=("Disk", {"labels": {"a": "1"}}))
        self.apply(template)
        template["resources"]["it"] |= {
            "properties": {"labels": {"b": "2"}},
            "deletion_policy": "Retain",
        }
        template["outputs"] = {"labels": {"value": {"get_attr": ["it", "show", "metadata"]}}}
        self.assertEqual({"labels": {"b": "2"}}, self.lab.apply(template).outputs)
        self.assertIn("heatlite:attempt", self.record(Disks)["metadata"])
        disk = self.id_of()
        self.lab.delete()
        self.assertEqual({"b": "2"}, self.lab.cloud.collection(Disks).get(disk)["metadata"])


class StatusTest(DeclarationTest):
    def test_thirty_waiters_share_their_polls(self):
        self.apply(stack(**{f"d{n}": ("Disk", {}) for n in range(30)}))
        reads = [
            call
            for call in self.lab.simulator.calls
            if call.method == "GET" and "/volumes" in call.path
        ]
        self.assertLessEqual(len(reads), 35)

    def test_a_list_of_summaries_is_not_taken_for_the_objects(self):
        summaries = type("Summaries", (Disks,), {"detail": ""})
        with Lab({"Disk": type("Kind", (Disk,), {"collection": summaries})}) as lab:
            result = lab.apply(stack(**{f"d{n}": ("Disk", {}) for n in range(5)}))
            self.assertFalse(result.failed, result.record.reason)

    def test_an_unknown_status_fails_after_a_while_and_the_object_is_kept(self):
        self.apply(stack(it=("Disk", {})))
        disk, renamed = self.id_of(), stack(it=("Disk", {"name": "other"}))
        self.lab.simulator.set("volumes", disk, status="levitating")
        for _ in range(2):
            began = self.lab.clock.elapsed
            self.assertIn(
                "stays in the unknown status levitating", self.lab.apply(renamed).record.reason
            )
            self.assertGreaterEqual(self.lab.clock.elapsed - began, 300)
        self.lab.simulator.set("volumes", disk, status="available")
        self.apply(renamed)
        self.assertEqual({"volumes": [disk]}, self.lab.leaks())

    def test_a_failed_status_is_drift_and_the_remedy_that_it_names_works(self):
        template = stack(it=("Disk", {}))
        self.apply(template)
        broken = self.id_of()
        self.lab.simulator.set("volumes", broken, status="error")
        self.assertIn("`heatlite check` and then `apply`", self.drift()["it"].obstacles["status"])
        self.assertTrue(self.lab.engine.perform("test", "check").stack.failed)
        self.apply(template)
        self.assertEqual(({}, {"volumes": [self.id_of()]}), (self.drift(), self.lab.leaks()))
        self.assertNotEqual(broken, self.id_of())


class ReferenceTest(DeclarationTest):
    def net(self, name):
        return self.lab.cloud.collection(Nets).create({"name": name})["id"]

    def test_a_missing_object_is_refused_before_anything_is_built(self):
        template = stack(disk=("Disk", {}), it=("Plug", {"net": "privte"}))
        error = self.assertRaises(TemplateError, self.lab.apply, template)
        self.assertIn("there is no net 'privte'", str(error))
        self.assertEqual({}, self.lab.leaks())

    def test_the_users_of_an_object_wait_for_what_completes_it(self):
        net = {"net": {"get_resource": "net"}}
        self.lab.simulator.inject(service="network", method="POST", path="subnets", latency=5)
        self.apply(
            stack(
                it=("Plug", net), range=("Range", {**net, "cidr": "10.9.0.0/24"}), net=("Net", {})
            )
        )
        self.assertEqual(
            [self.id_of("range")], [one["subnet_id"] for one in self.record(Plugs)["fixed_ips"]]
        )

    def test_a_name_and_its_id_are_the_same_value_however_deep(self):
        by_name = {"net": "private", "addresses": [{"range": "private-subnet"}]}
        self.apply(stack(it=("Plug", by_name)))
        plug = self.record(Plugs)
        by_id = {
            "net": plug["network_id"],
            "addresses": [{"range": plug["fixed_ips"][0]["subnet_id"]}],
        }
        self.assertEqual([], list(self.lab.plan(stack(it=("Plug", by_id))).changes))
        self.apply(stack(it=("Plug", by_id | {"owner": "me"})))
        self.apply(stack(it=("Plug", by_name)))
        self.assertEqual(
            (plug["id"], plug["fixed_ips"]), (self.id_of(), self.record(Plugs)["fixed_ips"])
        )

    def test_a_name_keeps_its_meaning_when_another_object_takes_it(self):
        first = self.net("lan")
        self.apply(stack(it=("Plug", {"net": "lan"})))
        self.lab.cloud.collection(Nets).update(first, {"name": "old"})
        second = self.net("lan")
        self.assertEqual([], list(self.lab.plan(stack(it=("Plug", {"net": first}))).changes))
        [change] = self.lab.plan(stack(it=("Plug", {"net": second}))).changes
        self.assertEqual("replace", change.action.value)

    def test_drift_is_in_the_notation_of_the_template(self):
        self.apply(
            stack(it=("Plug", {"net": "private", "addresses": [{"range": "private-subnet"}]}))
        )
        [address] = self.record(Plugs)["fixed_ips"]
        both = [address, {"subnet_id": address["subnet_id"]}]
        self.lab.cloud.collection(Plugs).update(
            self.id_of(), {"fixed_ips": both, "device_owner": "x"}
        )
        found = self.drift()["it"].properties
        self.assertEqual({"addresses", "owner"}, found.keys())
        self.assertEqual(2, found["addresses"][1].count("private-subnet"))
        self.assertNotIn("subnet_id", found["addresses"][1])


class SharedEntryTest(DeclarationTest):
    def labels(self):
        return {
            k: v for k, v in self.record(Disks)["metadata"].items() if not k.startswith("heatlite")
        }

    def add_label(self):
        self.lab.cloud.collection(Disks).update(
            self.id_of(), {"metadata": {**self.record(Disks)["metadata"], "theirs": "1"}}
        )

    def test_an_update_leaves_what_others_added_and_a_repair_removes_it(self):
        self.apply(stack(it=("Disk", {"labels": {"a": "1"}})))
        self.add_label()
        template = stack(it=("Disk", {"labels": {"b": "2"}}))
        self.apply(template)
        self.assertEqual({"b": "2", "theirs": "1"}, self.labels())
        self.assertEqual({"labels": ["the key 'theirs'"]}, self.drift()["it"].additions)
        self.apply(template, repair=True)
        self.assertEqual({"b": "2"}, self.labels())

    def test_what_a_failed_update_put_there_is_still_the_resources_own(self):
        first = stack(it=("Disk", {"labels": {"a": "1"}}))
        self.apply(first)
        self.add_label()
        self.lab.simulator.set("volumes", self.id_of(), status="levitating")
        self.assertTrue(self.lab.apply(stack(it=("Disk", {"labels": {"b": "2"}}))).failed)
        self.assertEqual({"b": "2", "theirs": "1"}, self.labels())
        self.lab.simulator.set("volumes", self.id_of(), status="available")
        self.apply(first)
        self.assertEqual({"a": "1", "theirs": "1"}, self.labels())


class HandlerNameTest(testtools.TestCase):
    def test_a_misspelt_handler_is_an_error_that_names_the_right_one(self):
        for name in ("handle_delte", "check_delte_complete"):
            error = self.assertRaises(
                TypeError, type, "Kind", (Resource,), {name: lambda self: None}
            )
            self.assertIn(f"Kind.{name}: there is no action 'delte'", str(error))
            self.assertIn("'delete'", str(error))
