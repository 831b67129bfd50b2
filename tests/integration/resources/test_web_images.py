from heatlite.scheduler import green
from tests.integration.resources.heat_base import HeatTypeTest, resource
from tests.unit.engine.base import ref, server, stack


def image(**properties):
    basics = {"location": "http://a.invalid/b", "container_format": "bare", "disk_format": "raw"}
    return resource("OS::Glance::WebImage", **basics | properties)


class WebImageTest(HeatTypeTest):
    def found(self):
        (found,) = self.lab.simulator.inventory()["images"].values()
        return found

    def test_a_server_boots_from_it_once_it_is_imported_and_inherits_no_marker(self):
        self.apply(stack(i=image(name="mine", min_ram=64), s=server(image=ref("i"))))
        expected = {"name": "mine", "min_ram": 64, "status": "active", "visibility": "private"}
        self.assertEqual(expected, {name: self.found()[name] for name in expected})
        self.assertEqual([], [key for key in self.found() if "heatlite" in key])

    def test_what_others_add_outlasts_an_update_and_is_drift_but_what_the_import_adds_is_not(self):
        def inject_a_property():
            green.pause(0.5)
            self.lab.simulator.set("images", self.found()["id"], clouds="x")

        green.spawn(inject_a_property)
        self.apply(stack(i=image(visibility="shared", tags=["a"], extra_properties={"a": 1})))
        images, found = self.lab.cloud.images, self.found()
        images.update(found["id"], {"theirs": "x", "tags": [*found["tags"], "theirs"]})
        images.set_members(found["id"], {"theirs"})
        own = {"tags": ["b"], "extra_properties": {"b": 2}, "members": ["b"]}
        self.apply(stack(i=image(visibility="shared", **own)))
        (drift,) = self.lab.engine.drift("test")
        expected = {name: ['"theirs"'] for name in ("members", "tags")}
        self.assertEqual(expected | {"extra_properties": ["the key 'theirs'"]}, drift.additions)
        self.apply(stack(i=image(visibility="shared", **own)), repair=True)
        self.assertEqual([], self.lab.engine.drift("test"))
        self.assertEqual({"b", "clouds"}, self.found().keys() & {"a", "b", "clouds", "theirs"})

    def test_a_failed_import_is_made_anew(self):
        self.lab.simulator.fail_next("images")
        self.failure(stack(i=image()))
        self.apply(stack(i=image(tags=["a"])))
        self.assertEqual("active", self.found()["status"])

    def test_a_failed_import_gives_glances_reason_and_can_be_deleted(self):
        self.lab.simulator.fail_next("images", message="HTTP Error 404")
        reason = self.failure(stack(i=image(protected=True)))
        self.assertIn("could not be imported: HTTP Error 404", reason)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_an_unfamiliar_status_fails_updates_and_replaces_nothing(self):
        self.apply(stack(i=image()))
        image_id = self.found()["id"]
        self.lab.simulator.set("images", image_id, status="archived")
        for _ in range(2):
            self.assertIn("archived", self.failure(stack(i=image(os_distro="debian"))))
        self.assertEqual([image_id], list(self.lab.simulator.inventory()["images"]))

    def test_protection_holds_until_an_update_lifts_it(self):
        self.apply(stack(i=image(protected=True, active=False, owner="a" * 32)))
        self.assertEqual(("deactivated", "a" * 32), (self.found()["status"], self.found()["owner"]))
        self.assertIn("protected", self.failure(stack()))
        self.lab.simulator.set("images", self.found()["id"], protected=False)
        self.apply(stack(i=image(protected=True, active=False, owner="a" * 32)))
        self.apply(stack(i=image()))
        project = self.lab.simulator.project_id
        self.assertEqual(("active", project), (self.found()["status"], self.found()["owner"]))
        self.assertFalse(self.lab.delete().failed)

    def test_members_do_not_linger_while_it_is_private(self):
        self.apply(stack(i=image(visibility="shared", members=["a", "b"])))
        self.assertEqual({"a", "b"}, self.lab.cloud.images.members(self.found()["id"]))
        self.apply(stack(i=image()))
        self.apply(stack(i=image(visibility="shared")))
        self.assertEqual(set(), self.lab.cloud.images.members(self.found()["id"]))

    def test_properties_that_do_not_go_together_are_refused(self):
        for words, properties in (
            ("members need visibility: shared", {"members": ["a"]}),
            ("disk_format must be ami", {"container_format": "ami"}),
            ("'protected' is reserved", {"extra_properties": {"protected": "no"}}),
            ("a tag is reserved", {"tags": ["heatlite"]}),
        ):
            self.assertIn(words, self.refusal(stack(i=image(**properties))))
