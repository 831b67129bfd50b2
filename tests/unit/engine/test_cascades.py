"""What the cloud deletes along with an object is planned, and stays if it is protected or retained."""

import contextlib

from heatlite.engine.plan.consent import UNATTENDED
from heatlite.errors import HeatliteError
from tests.unit.engine.base import Asker, ref, refused_untouched, server, stack, summary, volume
from tests.unit.engine.parts import (
    CloudTest,
    bad,
    disk,
    group,
    kept,
    network,
    of,
    param,
    port,
    scaling,
    subnet,
    taking,
)

MEMBER = {"m.yaml": taking("v", s=server(**disk(param("v"), goes_along=True)))}


def doomed_disk(**properties):
    return server(**disk(ref("data"), goes_along=True), **properties)


class ScaleInTest(CloudTest):
    def assert_stays_after_a_scale_in(self, path):
        volume_id = self.ids()[path]
        with contextlib.suppress(HeatliteError):
            self.lab.signal("down")
        self.assertIn(volume_id, self.held("volumes"))

    def test_a_protected_volume_that_a_member_would_take_along_stays(self):
        self.apply(stack(data=volume(), **scaling(doomed_disk())))
        self.lab.engine.protect("test", "data")
        self.assert_stays_after_a_scale_in("data")

    def test_so_does_one_that_is_handed_to_a_nested_member(self):
        self.apply(stack(data=volume(), **scaling(of("m.yaml", v=ref("data")))), files=MEMBER)
        self.lab.engine.protect("test", "data")
        self.assert_stays_after_a_scale_in("data")

    def test_so_does_one_within_the_member(self):
        files = {"m.yaml": stack(data=volume(), s=doomed_disk())}
        self.apply(stack(**scaling(of("m.yaml"))), files=files)
        (path,) = self.paths("data")
        self.lab.engine.protect("test", path)
        self.assert_stays_after_a_scale_in(path)
        self.assertEqual(1, len(self.held("servers")))

    def test_so_does_a_retained_one(self):
        self.apply(stack(data=kept(volume()), **scaling(doomed_disk())))
        self.assert_stays_after_a_scale_in("data")

    def test_a_group_scales_in_beside_a_protected_volume(self):
        self.apply(stack(data=volume(), **scaling(server(**disk(ref("data"))))))
        self.lab.engine.protect("test", "data")
        self.lab.signal("down")
        self.assertEqual({"volumes": 1}, self.census())

    def test_members_come_and_go_with_all_that_they_hold(self):
        files = {"m.yaml": stack(data=volume(), s=doomed_disk())}
        self.apply(stack(**scaling(of("m.yaml"))), files=files)
        for policy, size in (("up", 2), ("down", 1), ("down", 0), ("up", 1)):
            self.lab.signal(policy)
            self.assertEqual([size] * 2, [len(self.held(k)) for k in ("servers", "volumes")])
        self.assert_deletes_cleanly()

    def test_a_volume_that_went_with_a_member_shows_in_the_next_plan(self):
        self.apply(template := stack(data=volume(), **scaling(doomed_disk())))
        self.lab.signal("down")
        self.assertEqual({}, self.held("volumes"))
        self.assertIn("data", summary(self.lab.plan(template)))


class DeleteOnTerminationTest(CloudTest):
    def test_no_update_takes_a_protected_volume_along(self):
        self.apply(stack(data=volume(), g=group(doomed_disk(), 1)))
        self.lab.engine.protect("test", "data")
        for template in (stack(data=volume()), stack(data=volume(), g=group(doomed_disk(), 0))):
            self.assertIn("protected: data", self.refused(template))

    def test_the_plan_shows_that_the_volume_goes_with_its_server(self):
        self.apply(stack(data=volume(), s=doomed_disk()))
        template = stack(data=volume())
        self.assertEqual({"s": "delete", "data": "replace"}, summary(self.lab.plan(template)))
        self.apply(template)
        self.assertEqual({"volumes": [self.ids()["data"]]}, self.lab.leaks())

    def test_a_replaced_server_hands_its_protected_volume_over(self):
        self.apply(stack(data=volume(), s=doomed_disk()))
        self.lab.engine.protect("test", "data")
        data = self.ids()["data"]
        self.apply(stack(data=volume(), s=doomed_disk(user_data="2")))
        self.assertEqual([self.ids()["s"]], self.users(data))

    def test_a_retained_volume_outlasts_the_delete_of_its_stack(self):
        self.apply(stack(data=kept(volume()), s=doomed_disk()))
        data = self.ids()["data"]
        self.lab.delete()
        self.assertIn(data, self.held("volumes"))

    def test_a_volume_is_backed_up_before_its_server_takes_it_along(self):
        self.apply(stack(data=kept(volume(), "Snapshot"), s=doomed_disk()))
        self.succeed(self.lab.engine.delete("test"))
        self.assertEqual({"backups": 1}, self.census())

    def test_so_is_one_that_is_then_made_again(self):
        data = kept(volume(), "Snapshot")
        self.apply(stack(data=data, s=doomed_disk()))
        self.apply(stack(data=data))
        self.assertEqual({"backups": 1, "volumes": 1}, self.census())

    def test_a_volume_that_a_rollback_gives_back_still_goes_with_its_server(self):
        outsider = self.lab.cloud.storage.client.volumes.create(1).id
        self.lab.clock.advance(60)
        self.apply(stack(s=server(**disk(outsider, goes_along=True))))
        successor = server(**disk(outsider, goes_along=True), user_data="2")
        self.lab.apply(stack(s=successor, bad=bad("s")), rollback=True)
        self.assertEqual([self.ids()["s"]], self.users(outsider))
        self.assert_deletes_cleanly()

    def test_the_rollback_of_a_new_server_does_not_take_an_earlier_volume_along(self):
        self.apply(stack(data=volume()))
        data = self.ids()["data"]
        self.lab.apply(stack(data=volume(), s=doomed_disk(), bad=bad("s")), rollback=True)
        self.assertIn(data, self.held("volumes"))

    def test_nor_does_it_through_heats_api(self):
        for targets in ((), ("data",)):
            self.apply(stack(data=volume()), targets=targets)
            data, template = self.ids()["data"], stack(data=volume(), s=doomed_disk(), bad=bad("s"))
            self.assertTrue(self.lab.apply(template, rollback=True, observer=UNATTENDED).failed)
            self.assertIn(data, self.held("volumes"))
            self.assert_deletes_cleanly()

    def test_nor_does_a_server_that_failed_to_boot(self):
        self.apply(stack(data=volume()))
        data, template = self.ids()["data"], stack(data=volume(), s=doomed_disk())
        self.lab.simulator.fail_next("servers")
        self.fail_to_apply(template)
        with contextlib.suppress(HeatliteError):
            self.lab.apply(template, observer=Asker(agree=False))
        self.assertIn(data, self.held("volumes"))
        self.assertEqual([], [call for call in self.lab.simulator.calls if call.method == "DELETE"])

    def test_a_server_that_found_no_host_gives_its_boot_volume_to_the_next_try(self):
        user = server(image=None, block_device_mapping_v2=[{"volume_id": ref("root")}])
        template = stack(root=volume(image="cirros"), s=user)
        self.lab.simulator.fail_next("servers")
        self.fail_to_apply(template)
        root = self.ids()["root"]
        self.apply(template)
        self.assertEqual("in-use", self.held("volumes")[root]["status"])
        self.assert_deletes_cleanly()

    def test_a_server_that_boots_from_the_stacks_volume_is_not_replaced_by_force(self):
        def template(text):
            boot = [{"volume_id": ref("root"), "delete_on_termination": True}]
            user = server(image=None, block_device_mapping_v2=boot, user_data=text)
            return stack(root=volume(image="cirros"), s=user)

        self.apply(template("1"))
        self.assertIn("boots from", self.refused(template("2")))

    def test_the_protected_volume_of_another_stack_is_not_taken_along(self):
        self.apply(stack(data=volume()), name="owner")
        self.lab.engine.protect("owner")
        data = self.lab.resources("owner")["data"].physical_id
        self.apply(stack(s=server(**disk(data, goes_along=True))))
        self.assertIn("owner", refused_untouched(self, self.lab.delete))


class RouterPortTest(CloudTest):
    base = {
        "net": network(),
        "sub": subnet(),
        "router": of("OS::Neutron::Router"),
        "p": port(network=ref("net"), fixed_ips=[{"subnet": ref("sub")}]),
    }
    link = of("OS::Neutron::RouterInterface", router=ref("router"), port=ref("p"))

    def test_the_port_of_a_removed_interface_is_planned_and_made_again(self):
        self.apply(stack(**self.base, link=self.link))
        user = Asker()
        self.apply(stack(**self.base), observer=user)
        self.assertEqual({"link": "delete", "p": "replace"}, summary(user.plans[0]))
        self.assertIn(self.ids()["p"], self.held("ports"))
        self.assert_settled(stack(**self.base))

    def test_so_is_that_of_a_nested_interface(self):
        inner = of("OS::Neutron::RouterInterface", router=param("r"), port=param("p"))
        files = {"c.yaml": taking("r", "p", link=inner)}
        self.apply(stack(**self.base, c=of("c.yaml", r=ref("router"), p=ref("p"))), files=files)
        self.apply(stack(**self.base))
        self.assertIn(self.ids()["p"], self.held("ports"))

    def test_a_protected_or_retained_port_keeps_its_interface(self):
        self.apply(stack(**self.base, link=self.link))
        self.lab.engine.protect("test", "p")
        self.assertIn("protected: p", self.refused(stack(**self.base)))
        self.lab.engine.protect("test", "p", False)
        self.assertIn("retained", self.refused(stack(**self.base | {"p": kept(self.base["p"])})))

    def test_sweep_the_port_is_made_again_after_a_crash_at_any_step(self):
        after = stack(**self.base)
        for step in self.crashes(
            lambda: self.apply(stack(**self.base, link=self.link)),
            lambda: self.lab.apply(after),
            stride=3,
        ):
            self.apply(after)
            self.assertIn(self.ids()["p"], self.held("ports"), step)
            self.assert_deletes_cleanly()

    def test_a_rollback_does_not_take_an_earlier_port_unasked(self):
        self.apply(stack(**self.base))
        failing = of("OS::Heat::TestResource", fail=True) | {"depends_on": "link"}
        result = self.lab.apply(stack(**self.base, link=self.link, bad=failing), rollback=True)
        self.assertIn(self.ids()["p"], self.held("ports"), result.record.reason)
        self.assertIn("nobody has agreed that it deletes p", result.record.reason)
