"""Creating, reading and deleting a server."""

import collections
import dataclasses
import json

from heatlite.resources.nova.server import Server
from heatlite.scheduler import TaskRunner
from heatlite.template.faults import TemplateError
from tests.integration.resources.server_base import BASICS, VOLUME, ServerTest, server


class CreateTest(ServerTest):
    def test_too_much_user_data_is_refused_without_being_quoted(self):
        def apply(size):
            vm = server(user_data_format="RAW", user_data="x" * size)
            return self.lab.apply({"resources": {"vm": vm}})

        reason = apply(49150).record.reason
        self.assertIn("the user data comes to 49150 bytes", reason)
        self.assertNotIn("eHh4", reason)
        self.assertFalse(apply(49149).failed)

    def test_properties_reach_the_cloud(self):
        self.sim.add("key pair", "mine")
        found = self.build(
            server(
                name="web",
                key_name="mine",
                admin_pass="s3cret-pw",
                availability_zone="nova",
                config_drive=True,
                diskConfig="AUTO",
                scheduler_hints={"query": "x"},
                metadata={"n": 1, "map": {"a": [True]}, "text": "é"},
            )
        )
        expected = {
            "name": "web",
            "status": "ACTIVE",
            "key_name": "mine",
            "admin_pass": "s3cret-pw",
            "availability_zone": "nova",
            "disk_config": "AUTO",
            "scheduler_hints": {"query": "x"},
            "metadata": {"n": "1", "map": '{"a": [true]}', "text": "é"},
        }
        self.assertEqual(expected, {key: found[key] for key in expected})
        self.assertTrue(found["config_drive"])

    def test_it_needs_no_stack(self):
        resource = Server("alone", BASICS, cloud=self.lab.cloud)
        TaskRunner(resource.create)()
        self.assertEqual("ACTIVE", self.all("servers")[resource.physical_id]["status"])
        TaskRunner(resource.delete)()
        self.assertEqual({}, self.lab.leaks())

    def test_each_further_server_costs_one_call_to_create(self):
        def calls(count):
            start = len(self.sim.calls)
            resources = {f"vm{number}": server() for number in range(count)}
            self.succeeded(self.lab.apply({"resources": resources}, name=f"fleet{count}"))
            made = (call for call in self.sim.calls[start:] if call.service != "identity")
            return collections.Counter(call.method for call in made)

        few, many = calls(5), calls(40)
        self.assertEqual((5, 40), (few["POST"], many["POST"]))
        self.assertLessEqual(many["GET"], few["GET"] + 3)

    def test_a_full_quota_fails_with_novas_message_and_is_not_retried(self):
        self.sim.knobs.quotas["instances"] = 0
        self.assertIn(
            "Quota exceeded", self.failure(server(networks=[{"subnet": "private-subnet"}]))
        )
        self.assertEqual(
            [403], [c.status for c in self.sim.calls if (c.method, c.path) == ("POST", "/servers")]
        )
        self.assert_deletes_cleanly()

    def test_the_plan_warns_of_a_quota_unless_it_is_unlimited(self):
        template = {"resources": {"vm": server(flavor="m1.large")}}
        self.sim.knobs.quotas.update(instances=-1, cores=3, ram=-1)
        (warning,) = self.lab.plan(template).warnings
        self.assertIn("cores would be exceeded: 4 more needed, 3 left", warning)

    def test_a_server_in_error_gives_novas_fault_and_leaves_nothing(self):
        self.sim.fail_next("servers", message="No room at the inn")
        self.assertIn(
            "No room at the inn", self.failure(server(networks=[{"subnet": "private-subnet"}]))
        )
        self.assert_deletes_cleanly()

    def test_a_failed_server_gives_its_address_to_the_next_try(self):
        vm = server(networks=[{"subnet": "private-subnet", "fixed_ip": "10.0.0.77"}])
        self.sim.fail_next("servers")
        self.failure(vm)
        self.build(vm)
        self.assertEqual((1, ["10.0.0.77"]), (len(self.all("servers")), self.addresses()))

    def test_lost_replies_make_no_duplicates(self):
        self.sim.inject(method="POST", path="^/servers$", count=1, lands_after=3)
        self.sim.inject(method="POST", path="/ports$", count=1, drop="after")
        self.build(server(networks=[{"subnet": "private-subnet"}]))
        self.assertEqual((1, 1), (len(self.all("servers")), len(self.all("ports"))))

    def test_what_cannot_work_is_refused_before_anything_is_made(self):
        volume = {"image": "cirros", "volume_size": 1, "boot_index": 0}
        for properties, cause in (
            ({"deployment_swift_data": {"container": "c/d"}}, "container"),
            ({"reservation_id": "r-1"}, "'reservation_id' is not supported"),
            ({"image": None}, "needs an image, or a volume"),
            ({"image": "absent"}, "no image 'absent'"),
            ({"flavor": "m1.tinny"}, "m1.tiny"),
            ({"key_name": "absent"}, "no key pair 'absent'"),
            ({"block_device_mapping_v2": [volume]}, "both an image and a volume"),
            ({"block_device_mapping_v2": [{**volume, "swap_size": 1}]}, "exactly one source"),
            ({"block_device_mapping_v2": [volume, volume]}, "only one block device"),
            ({"block_device_mapping": [{"device_name": "vdb"}]}, "exactly one source"),
            ({"networks": [{"fixed_ip": "10.0.0.9"}]}, "needs one of network"),
            ({"networks": [{"port": "p", "fixed_ip": "10.0.0.9"}]}, "cannot both be given"),
            ({"networks": [{"allocate_network": "auto"}, {"port": "p"}]}, "allocate_network"),
            ({"networks": [{"port": "p"}], "security_groups": ["g"]}, "set them on the port"),
            ({"tags": [str(number) for number in range(47)]}, "limit"),
            ({"tags": ["heatlite"]}, "reserved"),
            ({"metadata": {"heatlite:path": "mine"}}, "reserved"),
        ):
            self.assertIn(cause, self.refusal(server(**properties)))

    def test_values_that_are_not_known_yet_conflict_only_if_they_are_references(self):
        def plan(port):
            others = {"text": {"type": "OS::Heat::RandomString"}}
            networks = [{"network": "private", "port": port, "fixed_ip": "10.0.0.9"}]
            return self.planned(server(networks=networks), others)

        self.assertEqual(("CREATE", "NONE"), plan({"get_attr": ["text", "value"]}))
        error = self.assertRaises(TemplateError, plan, {"get_resource": "text"})
        self.assertIn("port and fixed_ip cannot both be given", str(error))


class LookUpTest(ServerTest):
    def test_names_match_exactly_on_any_page_and_may_look_like_ids(self):
        self.sim.knobs.page_size = 2
        name = "12345678-1234-1234-1234-123456789012"
        image = self.sim.add("image", name)
        self.sim.add("flavor", "zz.exact-not")
        flavor = self.sim.add("flavor", "zz.exact")
        found = self.build(server(image=name, flavor="zz.exact"))
        self.assertEqual((image["id"], flavor["id"]), (found["image"]["id"], found["flavor"]["id"]))

    def test_namesakes_are_an_error(self):
        self.sim.add("image", "cirros")
        self.assertIn("several images are named 'cirros'", self.refusal(server()))

    def test_the_projects_own_security_group_wins(self):
        self.sim.add("security group", "web", project_id="f" * 32)
        own = self.sim.add("security group", "web")
        self.build(server(security_groups=["web"]))
        self.assertEqual([[own["id"]]], [port["security_groups"] for port in self.ports()])


class MicroversionTest(ServerTest):
    def test_every_generation_of_nova_builds_changes_and_deletes(self):
        for version in ("2.3", "2.20", "2.36", "2.37", "2.46", "2.51", "2.57", "2.100"):
            self.sim.knobs.microversions["compute"] = version
            self.lab.restart()
            lost = self.sim.inject(method="POST", path="^/servers$", count=1, drop="after")
            vm = server(networks=None, metadata={"a": "1"})
            self.assertEqual({"a": "1"}, self.attribute(vm, "show", "metadata"))
            self.assertEqual((1, 1, 1), (lost.hits, len(self.all("servers")), len(self.ports())))
            found = self.build(server(networks=None, flavor="m1.small", metadata={"b": "2"}))
            self.assertEqual("m1.small", found["flavor"]["name"])
            self.assertEqual(set(), self.drift())
            self.assert_deletes_cleanly()

    def test_tags_follow_the_boot_where_create_takes_none(self):
        self.sim.knobs.microversions["compute"] = "2.51"
        self.assertEqual(["a"], self.build(server(tags=["a"]))["tags"])

    def test_a_missing_feature_is_named(self):
        self.sim.knobs.microversions["compute"] = "2.20"
        self.assertIn("tags needs Nova's API 2.26", self.failure(server(tags=["a"])))
        self.assertEqual({}, self.lab.leaks())

    def test_personality_goes_through_a_version_that_still_has_it(self):
        self.build(server(personality={"/etc/motd": "hi"}))
        (call,) = (c for c in self.sim.calls if (c.method, c.path) == ("POST", "/servers"))
        self.assertEqual(
            [{"path": "/etc/motd", "contents": "aGk="}], call.body["server"]["personality"]
        )


class BlockDeviceTest(ServerTest):
    def test_a_volume_that_nova_made_is_gone_when_the_delete_ends(self):
        root = {"image": "cirros", "volume_size": 2, "delete_on_termination": True}
        disks = [root, {"swap_size": 1}]
        self.assertFalse(self.build(server(image=None, block_device_mapping_v2=disks))["image"])
        self.assertEqual([2], [volume["size"] for volume in self.all("volumes").values()])
        self.assert_deletes_cleanly()

    def test_by_default_it_stays_as_under_heat_and_its_id_is_told(self):
        disks = [{"image": "cirros", "volume_size": 1}]
        self.build(server(image=None, block_device_mapping_v2=disks))
        volumes = self.attached()
        retained = self.lab.engine.delete("test").retained
        self.assertEqual(volumes, [volume_id for _, volume_id in retained])
        self.assertEqual({"volumes": volumes}, self.lab.leaks())

    def test_it_does_not_outlive_a_server_that_never_came_up(self):
        disks = [{"image": "cirros", "volume_size": 1}]
        template = {"resources": {"s": server(image=None, block_device_mapping_v2=disks)}}
        self.assertTrue(self.lab.apply(template, timeout_minutes=0.01).failed)
        self.lab.clock.advance(60)
        self.assertEqual(1, len(self.all("volumes")))
        self.assert_deletes_cleanly()

    def test_a_boot_volume_is_not_given_to_a_replacement(self):
        others = {"root": {**VOLUME, "properties": {"size": 1, "image": "cirros"}}}
        disks = [{"device_name": "vda", "volume_id": {"get_resource": "root"}}]
        old = self.build(server(image=None, block_device_mapping=disks), others)
        new = server(image=None, block_device_mapping=disks, user_data="new")
        self.assertIn(f"boots from volume {self.id_of('root')}", self.refused(new, others))
        self.assertEqual([old], list(self.all("servers").values()))
        self.assert_deletes_cleanly()

    def test_a_data_volume_moves_to_the_replacement(self):
        disks = [{"volume_id": {"get_resource": "data"}, "delete_on_termination": True}]
        old = self.build(server(block_device_mapping_v2=disks), {"data": VOLUME})
        new = self.build(server(block_device_mapping_v2=disks, user_data="new"), {"data": VOLUME})
        self.assertNotEqual(old["id"], new["id"])
        self.assertEqual([self.id_of("data")], self.attached())


class DeleteTest(ServerTest):
    def test_it_waits_until_the_server_is_gone(self):
        self.build(server())
        self.sim.timings = dataclasses.replace(self.sim.timings, delete=200)
        self.assert_deletes_cleanly()

    def test_the_options_of_a_local_disk_reach_nova(self):
        swap = {"swap_size": 1, "delete_on_termination": False}
        scratch = {"ephemeral_format": "ext4", "volume_size": 2, "boot_index": 1}
        self.attempt(server(block_device_mapping_v2=[swap, scratch]))
        (call,) = (c for c in self.sim.calls if (c.method, c.path) == ("POST", "/servers"))
        sent = call.body["server"]["block_device_mapping_v2"][-2:]
        keys = ("volume_size", "boot_index", "delete_on_termination")
        self.assertEqual([[1, -1, False], [2, 1, True]], [[d[k] for k in keys] for d in sent])

    def test_a_soft_deleted_server_is_purged(self):
        self.sim.behave_as("soft-delete")
        self.build(server())
        self.assert_deletes_cleanly()
        self.assertEqual(1, len(self.accepted("forceDelete")))

    def test_a_server_that_will_not_go_fails_with_the_fault_and_can_be_tried_again(self):
        self.build(server())
        self.sim.fail_next("servers", "delete", count=3, message="Stuck fast")
        self.assertIn("Stuck fast", self.lab.delete().record.reason)
        self.assert_deletes_cleanly()

    def test_its_port_goes_even_if_the_server_and_its_image_have_gone(self):
        found = self.build(server(networks=[{"subnet": "private-subnet"}]))
        self.sim.remove("images", found["image"]["id"])
        self.lab.cloud.compute.client.servers.delete(found["id"])
        TaskRunner(self.lab.cloud.compute.servers.until_gone, found["id"])()
        self.assert_deletes_cleanly()

    def test_a_retained_server_and_its_port_lose_their_markers(self):
        vm = server(tags=["mine"], networks=[{"subnet": "private-subnet"}])
        self.build({**vm, "deletion_policy": "Retain"})
        self.succeeded(self.lab.delete())
        self.assertEqual([["mine"]], [one["tags"] for one in self.all("servers").values()])
        self.assertEqual([""], [port["description"] for port in self.all("ports").values()])


class AttributeTest(ServerTest):
    def test_values_have_heats_shapes(self):
        found = self.attribute(server(name="web", tags=["mine"]))
        (port,), (address,) = self.ports(), self.addresses()
        self.assertEqual({"private": [address], port["network_id"]: [address]}, found["networks"])
        (entry,) = found["addresses"]["private"]
        self.assertEqual((address, port["id"]), (entry["addr"], entry["port"]))
        self.assertEqual("10.0.0.0/18", entry["subnets"][0]["cidr"])
        self.assertEqual("private", entry["network"]["name"])
        self.assertEqual((address, "web"), (found["first_address"], found["name"]))
        self.assertEqual((["mine"], {}), (found["tags"], found["os_collect_config"]))
        self.assertIn("token=", found["console_urls"]["novnc"])
        self.assertIn("Cannot get console url", found["console_urls"]["serial"])

    def test_markers_never_show(self):
        self.assertNotIn("heatlite", json.dumps(self.attribute(server(), "show")))
        self.assertIn("heatlite", self.server()["tags"])
