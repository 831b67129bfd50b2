"""OS::Zun::Container: what its row in the table of lives leaves out."""

import testtools

from heatlite.plugin import HeatliteError
from heatlite.testing import Lab
from tests.lives.case import ref, resource


def template(**properties):
    resources = {
        "port": resource("OS::Neutron::Port", network="private"),
        "box": resource("OS::Zun::Container", **{"image": "nginx", **properties}),
    }
    return {
        "resources": resources,
        "outputs": {"at": {"value": {"get_attr": ["box", "addresses"]}}},
    }


class ContainerTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())

    def container(self):
        (one,) = self.lab.simulator.inventory()["zun_containers"].values()
        return one

    def test_properties_are_sent_as_zun_takes_them(self):
        given = {"command": "sh -c 'a b'", "restart_policy": "on-failure:3", "interactive": True}
        addresses = self.lab.apply(template(**given)).outputs["at"]
        made = self.container()
        self.assertEqual((["sh", "-c", "a b"], True), (made["command"], made["tty"]))
        self.assertEqual({"Name": "on-failure", "MaximumRetryCount": "3"}, made["restart_policy"])
        ((network_id, held),) = made["addresses"].items()
        self.assertEqual({network_id: held, "private": held}, addresses)

    def test_taking_a_limit_away_is_refused(self):
        self.lab.apply(template(memory=256))
        error = self.assertRaises(HeatliteError, self.lab.apply, template())
        self.assertIn("cannot take the memory limit away", str(error))

    def test_a_rollback_gives_the_port_back_to_the_same_container(self):
        networks = [{"port": ref("port")}]
        self.lab.apply(template(networks=networks))
        before, broken = self.container(), template(networks=networks, image="httpd")
        broken["resources"]["x"] = resource("OS::Heat::TestResource", fail=True)
        broken["resources"]["x"]["depends_on"] = "box"
        stack = self.lab.apply(broken, rollback=True)
        self.assertEqual("ROLLBACK_COMPLETE", stack.record.state, stack.record.reason)
        self.assertEqual(before, self.container())

    def test_a_failure_gives_zuns_reason_and_can_be_deleted(self):
        self.lab.simulator.fail_next("zun_containers", message="No such image.")
        self.assertIn("No such image.", self.lab.apply(template()).record.reason)
        self.assertFalse(self.lab.delete().failed)
        self.assertEqual({}, self.lab.leaks())

    def test_bad_values_are_refused(self):
        for properties, cause in [
            ({"mounts": [{"mount_path": "/a"}]}, "either volume_id or volume_size"),
            ({"networks": [{"fixed_ip": "10.0.0.9"}]}, "a network or a port"),
            ({"networks": [{"port": ref("port"), "fixed_ip": "10.0.0.9"}]}, "cannot both"),
            ({"command": "echo 'a"}, "no closing quotation"),
            ({"restart_policy": "always:3"}, "restart_policy"),
        ]:
            error = self.assertRaises(HeatliteError, self.lab.plan, template(**properties))
            self.assertIn(cause, str(error))

    def test_a_cloud_without_zun_is_refused_before_anything_is_made(self):
        self.lab.simulator.knobs.absent.add("container")
        self.assertIn("Zun", str(self.assertRaises(HeatliteError, self.lab.apply, template())))
        self.assertEqual({}, self.lab.leaks())
