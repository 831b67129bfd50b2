"""`Retain` and `Snapshot` hold from the moment that they are accepted, with all that they need."""

from heatlite.engine import Detail
from tests.unit.engine.base import Asker, attachment, ref, server, stack, thing, volume
from tests.unit.engine.parts import (
    CloudTest,
    bad,
    group,
    kept,
    moves,
    network,
    of,
    param,
    port,
    server_on,
    subnet,
    taking,
)


def later(resource):
    return resource | {"depends_on": "bad"}


class NeededTest(CloudTest):
    def assert_left(self, *paths):
        ids, user = self.ids(), Asker()
        outcome = self.succeed(self.lab.engine.delete("test", user))
        left = {one for found in self.lab.leaks().values() for one in found}
        self.assertEqual(set(paths), {path for path in ids if ids[path] in left})
        self.assertLessEqual(set(paths), {path for path, _ in outcome.retained})
        planned = {c.path for c in user.plans[0].changes if c.detail is Detail.RETAIN}
        self.assertLessEqual(set(paths), planned)

    def test_a_retained_subnet_keeps_its_network(self):
        self.apply(stack(net=network(), sub=kept(subnet()), v=volume()))
        self.assert_left("net", "sub")

    def test_so_does_one_in_a_nested_stack(self):
        files = {"c.yaml": taking("net", sub=kept(subnet(network=param("net"))))}
        self.apply(stack(net=network(), c=of("c.yaml", net=ref("net"))), files=files)
        self.assert_left("net", "c.sub")

    def test_so_does_one_in_a_retained_nested_stack(self):
        files = {"c.yaml": taking("net", sub=subnet(network=param("net")))}
        self.apply(stack(net=network(), c=kept(of("c.yaml", net=ref("net")))), files=files)
        self.assert_left("net", "c.sub")

    def test_a_retained_server_keeps_its_port_subnet_network_and_group(self):
        on_net = port(network=ref("net"), security_groups=[ref("sg")])
        self.apply(
            stack(
                net=network(),
                sub=subnet(),
                sg=of("OS::Neutron::SecurityGroup"),
                p=on_net,
                s=kept(server_on("p")),
            )
        )
        self.assert_left("net", "sub", "sg", "p", "s")

    def test_a_retained_attachment_keeps_both_ends(self):
        self.apply(stack(s=server(), v=volume(), link=kept(attachment("s", "v"))))
        self.assert_left("s", "v", "link")

    def test_but_not_once_it_has_left_the_stack_and_been_undone_by_hand(self):
        self.apply(stack(s=server(), v=volume(), link=kept(attachment("s", "v"))))
        self.apply(stack(s=server(), v=volume()))
        self.lab.cloud.storage.detach(self.ids()["s"], self.ids()["v"])
        self.lab.clock.advance(60)
        self.assert_deletes_cleanly()

    def test_a_subnet_that_an_earlier_update_left_keeps_its_network(self):
        self.apply(stack(net=network(), sub=kept(subnet())))
        self.apply(stack(net=network()))
        self.assert_left("net")
        self.assertEqual(1, len(self.held("subnets")))

    def test_but_not_once_it_has_been_deleted_by_hand(self):
        self.apply(stack(net=network(), sub=kept(subnet())))
        subnet_id = self.ids()["sub"]
        self.apply(stack(net=network()))
        self.lab.cloud.network.subnets.delete(subnet_id)
        self.assert_deletes_cleanly()

    def test_sweep_a_delete_that_is_killed_at_any_step_keeps_them(self):
        template = stack(net=network(), sub=kept(subnet()), v=volume())
        for step in self.crashes(lambda: self.apply(template), lambda: self.lab.delete(), stride=2):
            if any(self.lab.engine.views.each_stack()):
                self.succeed(self.lab.engine.delete("test"))
            self.assertEqual((1, 0), (len(self.held("subnets")), len(self.held("volumes"))), step)

    def test_the_rollback_of_a_create_keeps_them(self):
        self.lab.apply(stack(net=network(), sub=kept(subnet()), bad=bad("sub")), rollback=True)
        self.assertEqual(1, len(self.held("subnets")))


class NewPolicyTest(CloudTest):
    def test_snapshot_covers_what_the_same_update_replaces(self):
        self.apply(stack(v=volume()))
        old = self.ids()["v"]
        self.apply(stack(v=kept(volume(image="cirros"), "Snapshot")))
        self.assertEqual([old], [one["volume_id"] for one in self.held("backups").values()])

    def test_sweep_it_does_so_once_after_a_crash_at_any_step(self):
        after = stack(v=kept(volume(image="cirros"), "Snapshot"))
        for step in self.crashes(
            lambda: self.apply(stack(v=volume())), lambda: self.lab.apply(after), stride=3
        ):
            self.apply(after)
            self.assertEqual({"volumes": 1, "backups": 1}, self.census(), step)

    def test_it_does_so_in_the_members_of_a_group(self):
        template = stack(g=group(of("m.yaml"), max_batch_size=1))
        self.apply(template, files={"m.yaml": stack(v=volume())})
        self.apply(template, files={"m.yaml": stack(v=kept(volume(image="cirros"), "Snapshot"))})
        self.assertEqual({"volumes": 2, "backups": 2}, self.census())

    def test_a_policy_counts_though_the_update_failed_before_reaching_it(self):
        self.apply(stack(a=volume(), b=volume()))
        a, b = later(kept(volume())), later(kept(volume(), "Snapshot"))
        self.fail_to_apply(stack(bad=bad(), a=a, b=b))
        self.lab.delete()
        self.assertEqual({"volumes": 1, "backups": 1}, self.census())

    def test_so_does_one_in_a_nested_stack_or_on_it(self):
        files = {"a.yaml": stack(v=volume()), "b.yaml": stack(v=volume())}
        self.apply(stack(a=of("a.yaml"), b=of("b.yaml"), g=group(of("a.yaml"))), files=files)
        files["a.yaml"] = stack(v=kept(volume()))
        a, b, g = later(of("a.yaml")), later(kept(of("b.yaml"))), later(group(of("a.yaml")))
        self.fail_to_apply(stack(bad=bad(), a=a, b=b, g=g), files=files)
        self.lab.delete()
        self.assertEqual({"volumes": 4}, self.census())

    def test_so_does_one_in_a_group_whose_size_is_not_known_yet(self):
        self.apply(stack(g=group(of("m.yaml"))), files={"m.yaml": stack(v=volume())})
        members = group(of("m.yaml"), {"get_attr": ["bad", "label"]})
        template = stack(bad=thing(label=2, fail=True), g=members)
        self.fail_to_apply(template, files={"m.yaml": stack(v=kept(volume()))})
        self.lab.delete()
        self.assertEqual({"volumes": 2}, self.census())

    def test_so_does_one_that_comes_with_a_move(self):
        self.apply(stack(a=volume()))
        files = {"c.yaml": stack(v=kept(volume()))}
        template = stack(bad=bad(), c=later(of("c.yaml")))
        self.fail_to_apply(template, files=files, moves=moves("c.v: a"))
        self.lab.delete()
        self.assertEqual({"volumes": 1}, self.census())

    def test_becoming_external_counts_as_soon(self):
        self.apply(stack(v=volume()))
        external = {"type": "OS::Cinder::Volume", "external_id": self.ids()["v"]}
        self.fail_to_apply(stack(bad=bad(), v=external))
        self.lab.delete()
        self.assertEqual({"volumes": 1}, self.census())

    def test_sweep_a_policy_counts_after_a_crash_once_the_update_shows(self):
        after = stack(slow=volume(), v=kept(volume()) | {"depends_on": "slow"})
        for step in self.crashes(
            lambda: self.apply(stack(v=volume())), lambda: self.lab.apply(after), stride=3
        ):
            is_accepted = self.lab.engine.views.stack("test").record.action == "UPDATE"
            self.lab.delete()
            self.assertEqual(int(is_accepted), len(self.held("volumes")), step)

    def test_a_declined_update_changes_no_policy(self):
        self.apply(stack(v=volume(), w=volume()))
        self.refused(stack(v=kept(volume())), observer=Asker(agree=False))
        self.assert_deletes_cleanly()

    def test_a_rollback_brings_the_earlier_policy_back(self):
        self.apply(stack(v=volume(), w=kept(volume())))
        w = self.ids()["w"]
        self.lab.apply(stack(v=kept(volume()), w=volume(), bad=bad("v", "w")), rollback=True)
        self.lab.delete()
        self.assertEqual({"volumes": [w]}, self.lab.leaks())


class FailedDeleteTest(CloudTest):
    def test_a_container_can_get_purge_on_delete_afterwards(self):
        self.apply(stack(c=of("OS::Swift::Container")))
        self.lab.cloud.objects.write(self.ids()["c"], "file", b"text")
        self.assertEqual("DELETE_FAILED", self.lab.delete().record.state)
        self.apply(stack(c=of("OS::Swift::Container", PurgeOnDelete=True)))
        self.assert_deletes_cleanly()

    def test_what_would_not_go_can_be_retained_afterwards(self):
        template = stack(c=of("c.yaml"))
        self.apply(template, files={"c.yaml": stack(a=thing(), v=volume())})
        self.broken.add("delete c.a")
        self.lab.delete()
        self.apply(template, files={"c.yaml": stack(a=thing(policy="Retain"))})
        self.assert_deletes_cleanly()
        self.assertIn("a-1", self.things)

    def test_the_consent_to_the_delete_does_not_cover_a_later_apply_or_delete(self):
        self.apply(stack(a=thing(), b=thing(["a"])))
        self.broken.add("delete b")
        self.lab.delete()
        self.broken.clear()
        self.refused(stack(), observer=Asker(agree=False))
        self.apply(stack(a=thing(), b=thing(["a"])))
        user = Asker()
        self.lab.engine.delete("test", user)
        self.assertEqual(1, len(user.plans))

    def test_sweep_an_apply_rebuilds_the_stack_after_a_delete_killed_at_any_step(self):
        files = {"c.yaml": stack(s=server(), v=volume(), link=attachment("s", "v"))}
        template = stack(c=of("c.yaml"))
        for step in self.crashes(
            lambda: self.apply(template, files=files), lambda: self.lab.delete(), stride=4
        ):
            self.apply(template, files=files)
            self.assertEqual([self.ids()["c.s"]], self.users(self.ids()["c.v"]), step)
            self.assert_deletes_cleanly()
