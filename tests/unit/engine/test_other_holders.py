"""An object belongs to one stack, and a store that has forgotten it does not make it twice."""

import shutil

from heatlite.engine import Request
from tests.unit.engine.base import Asker, attachment, refused_untouched, server, stack, volume
from tests.unit.engine.parts import CloudTest, bad, group, kept, moves, network, of, scaling


def take(path, object_id):
    return moves(f"{path}: {{id: {object_id}}}")


def password(view):
    return view.record.outputs["password"]["value"]


class HolderTest(CloudTest):
    def owned(self, resource):
        self.apply(stack(c=of("c.yaml")), files={"c.yaml": stack(x=resource)}, name="owner")
        return self.lab.resources("owner")["c.x"].physical_id

    def test_what_another_stack_holds_cannot_be_taken_over(self):
        for resource in (volume(), network(), server()):
            line = take("x", self.owned(resource))
            self.assertIn("'owner'", self.refused(stack(x=resource), moves=line))

    def test_nor_can_its_container_or_key_pair(self):
        for resource in (of("OS::Nova::KeyPair", name="k"), of("OS::Swift::Container", name="box")):
            line = take("x", self.owned(resource))
            self.assertIn("'owner'", self.refused(stack(x=resource), moves=line), resource)

    def test_nor_into_a_group_of_a_stack_that_exists(self):
        line = take("g.0", self.owned(volume()))
        self.lab.engine.protect("owner")
        self.apply(stack())
        self.assertIn("'owner'", self.refused(stack(g=group(volume(), 1)), moves=line))

    def test_nor_by_adopting_the_same_file_twice(self):
        self.apply(stack(v=volume()))
        saved = []
        self.lab.engine.abandon("test", saved.append)
        self.succeed(self.lab.engine.adopt("one", saved[0]))
        self.assertIn("'one'", refused_untouched(self, self.lab.engine.adopt, "two", saved[0]))

    def test_nor_by_dropping_an_external_id(self):
        volume_id = self.owned(volume())
        self.apply(stack(v={"type": "OS::Cinder::Volume", "external_id": volume_id}))
        self.apply(stack(v=volume()))
        self.lab.delete()
        self.assertEqual({"volumes": [volume_id]}, self.lab.leaks())

    def test_what_another_stack_has_let_go_can_be_taken_over(self):
        line = take("v", self.owned(kept(volume())))
        self.apply(stack(), name="owner")
        user = Asker()
        self.apply(stack(v=volume()), moves=line, observer=user)
        self.assertEqual([], [one for one in user.warnings if "another store" in one])
        self.assert_deletes_cleanly()

    def test_the_marker_of_another_store_is_told_and_needs_consent(self):
        line = take("v", self.owned(volume()))
        for file in self.lab.folder.glob("heatlite.db*"):
            file.unlink()
        self.lab.restart()
        self.refused(stack(v=volume()), moves=line, observer=(user := Asker(agree=False)))
        self.assertIn("'owner' of another store", user.warnings[0])
        self.apply(stack(v=volume()), moves=line)


class OldCopyTest(CloudTest):
    def forget(self, work):
        """Do it, and put back the store as it was before."""
        folder, copy = self.lab.folder, self.lab.folder / "copy"
        self.lab.restart()
        copy.mkdir()
        for file in folder.glob("heatlite.db*"):
            shutil.copy(file, copy)
        work()
        for file in folder.glob("heatlite.db*"):
            file.unlink()
        for file in copy.iterdir():
            shutil.copy(file, folder)
        self.lab.restart()

    def test_what_was_added_since_is_found_and_can_be_taken_over(self):
        self.apply(stack(g=group(volume(), 1)))
        after = stack(g=group(volume(), 2), s=server())
        self.forget(lambda: self.apply(after))
        before, refusal = self.lab.leaks(), self.refused(after)
        offered = "\n".join(line for line in refusal.splitlines() if line.startswith(" "))
        self.apply(after, moves=moves(offered))
        self.assertEqual(before, self.lab.leaks())
        self.assert_deletes_cleanly()

    def test_a_replacement_that_was_made_since_is_not_made_again(self):
        self.apply(stack(s=server()))
        self.forget(lambda: self.apply(stack(s=server(user_data="2"))))
        self.assertIn("does not know", self.refused(stack(s=server(user_data="2"))))

    def test_a_repair_does_not_make_it_again_either(self):
        self.apply(stack(v=volume()))
        self.forget(lambda: self.lab.engine.restart("test", "v"))
        self.assertIn("does not know", self.refused(stack(v=volume()), repair=True))

    def test_what_the_stack_itself_left_behind_does_not_stop_it(self):
        for image in (None, "cirros", None):
            self.apply(stack(v=kept(volume(image=image)), g=group(volume(), 0)))
        self.apply(stack(g=group(volume(), 1)))
        self.apply(stack(g=group(volume(), 2), v=volume()))

    def test_nor_does_what_a_retained_nested_stack_left(self):
        self.apply(stack(c=kept(of("c.yaml"))), files={"c.yaml": stack(v=volume(), s=server())})
        self.apply(stack())
        self.apply(stack(v=volume(), s=server(), p=of("OS::Neutron::Port", network="private")))

    def test_nor_does_a_boot_volume_that_outlived_its_server(self):
        boot = [{"image": "cirros", "volume_size": 1, "delete_on_termination": False}]
        self.apply(stack(s=server(image=None, block_device_mapping_v2=boot)))
        self.apply(stack())
        self.apply(stack(v=volume()))

    def test_nor_does_what_became_external_and_was_then_dropped(self):
        self.apply(stack(v=volume()))
        self.apply(stack(v={"type": "OS::Cinder::Volume", "external_id": self.ids()["v"]}))
        self.apply(stack())
        self.apply(stack(w=volume()))

    def test_nor_does_a_take_over_that_was_rolled_back(self):
        self.apply(stack())
        outsider = self.lab.cloud.storage.client.volumes.create(1).id
        self.lab.clock.advance(60)
        self.lab.apply(stack(v=volume(), bad=bad("v")), moves=take("v", outsider), rollback=True)
        self.apply(stack(w=volume()))
        self.assertIn(outsider, self.held("volumes"))


class AdoptTest(CloudTest):
    def abandon(self):
        files = {"c.yaml": stack(s=server(), v=volume(), link=attachment("s", "v"))}
        template = stack(c=of("c.yaml"), password=of("OS::Heat::RandomString"), **scaling(volume()))
        template["outputs"] = {"password": {"value": {"get_attr": ["password", "value"]}}}
        self.password, self.saved = password(self.apply(template, files=files)), []
        self.lab.signal("up")
        self.lab.engine.abandon("test", self.saved.append)
        self.objects = self.lab.leaks()

    def adopt(self):
        return self.lab.engine.adopt("test", self.saved[0])

    def test_sweep_an_apply_continues_an_adopt_that_was_killed_at_any_step(self):
        for step in self.crashes(self.abandon, self.adopt, stride=5):
            if any(self.lab.engine.views.each_stack()):
                request = Request(self.lab.engine.definition("test"))
                result = self.succeed(self.lab.engine.apply("test", request)).stack
                self.assertEqual(self.objects, self.lab.leaks(), step)
                self.assertEqual(self.password, password(result), step)

    def test_an_apply_continues_an_adopt_that_failed(self):
        self.abandon()
        volume_id = self.saved[0]["resources"]["c"]["resources"]["v"]["resource_id"]
        self.lab.simulator.set("volumes", volume_id, status="error")
        self.assertTrue(self.adopt().stack.failed)
        self.lab.simulator.set("volumes", volume_id, status="in-use")
        request = Request(self.lab.engine.definition("test"))
        result = self.succeed(self.lab.engine.apply("test", request)).stack
        self.assertEqual((self.objects, self.password), (self.lab.leaks(), password(result)))
        self.assert_deletes_cleanly()
