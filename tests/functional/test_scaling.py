"""Groups that grow and shrink on `heatlite signal`."""

from tests.functional.base import FunctionalTest
from tests.lives.case import attr, ref, resource
from tests.shared import shared

SAMPLE = ("corpus", "thobiast-openstack-heat-autoscale-samples", "asg-with-lb")


def policy(amount):
    return resource(
        "OS::Heat::ScalingPolicy",
        auto_scaling_group_id=ref("g"),
        adjustment_type="change_in_capacity",
        scaling_adjustment=amount,
    )


class ScalingTest(FunctionalTest):
    def test_a_group_behind_an_octavia_pool_grows_and_shrinks(self):
        name, folder = self.stack_name(), shared(*SAMPLE)
        subnet = self.connection.network.find_network("private").subnet_ids[0]
        parameters = {"image": "cirros", "flavor": "m1.tiny", "key_name": "", "cooldown": 0}
        parameters |= {"subnet": subnet, "lb_vip_subnet": subnet, "security_groups": "default"}
        here = {"parameters": parameters, "resource_registry": {"OS::Aodh::*": "OS::Heat::None"}}
        environments = ("-e", folder / "environment.yaml", "-e", self.write("here.yaml", here))
        self.apply(name, folder / "template_lb_and_asg.yaml", *environments)
        pool = self.resources(name)["lb_pool"]["physical_resource_id"]

        def members():
            """As the cloud has them, which must be as its servers and the stack's output say."""
            found = {member.address for member in self.connection.load_balancer.members(pool)}
            ports = [
                port
                for server in self.servers(name)
                for port in self.connection.network.ports(device_id=server.id)
            ]
            self.assertEqual({port.fixed_ips[0]["ip_address"] for port in ports}, found)
            self.assertEqual(found, set(self.heatlite("output", name, "lb_member_ip").json))
            return found

        (oldest,) = members()
        self.heatlite("signal", name, "scale_up_policy")
        (newest,) = members() - {oldest}
        self.heatlite("signal", name, "scale_down_policy")
        self.assertEqual({newest}, members())
        self.delete(name)
        self.assertIsNone(self.connection.load_balancer.find_pool(pool))

    def test_a_scale_out_that_is_killed_is_finished_and_the_group_scales_again(self):
        name, volume = self.stack_name(), resource("OS::Cinder::Volume", size=1)
        group = resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=9, resource=volume)
        template = self.template(
            {"g": group, "up": policy(3), "down": policy(-1)},
            outputs={"size": {"value": attr("g", "current_size")}},
        )
        # The hook holds the scale-out open for as long as the kill takes.
        hooks = {"resources": {"g": {"*-2": {"hooks": "post-create"}}}}
        held = ("-e", self.write("hook.yaml", {"resource_registry": hooks}))
        self.apply(name, template, *held)
        scaling = self.start("signal", name, "up")
        scaling.wait_for("paused until")
        self.assertIn("being resized", self.heatlite("signal", name, "up", status=2).stderr)
        scaling.kill()

        self.assertEqual(3, self.apply(name, template)["outputs"]["size"])
        self.assertEqual(3, len(self.volumes(name)))
        self.heatlite("signal", name, "down")
        self.assertEqual(2, len(self.volumes(name)))
