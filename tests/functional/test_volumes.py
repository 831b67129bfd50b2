"""Every change that volumes and attachments make in place, read back from the cloud."""

from tests.functional.base import FunctionalTest, wait_for


def volume(policy="Delete", **properties):
    properties = {"size": 1, **properties}
    return {"type": "OS::Cinder::Volume", "properties": properties, "deletion_policy": policy}


def attachment(server_id, volume_name, **properties):
    properties |= {"instance_uuid": server_id, "volume_id": {"get_resource": volume_name}}
    return {"type": "OS::Cinder::VolumeAttachment", "properties": properties}


def own_metadata(found):
    return {k: v for k, v in found.metadata.items() if not k.startswith(("heatlite", "src_"))}


def servers_of(found):
    return [one["server_id"] for one in found.attachments]


class VolumesTest(FunctionalTest):
    def setUp(self):
        super().setUp()
        self.name = self.stack_name()
        self.cinder = self.connection.block_storage

    def build(self, *arguments, status=0, **resources):
        outputs = {name: {"value": {"get_resource": name}} for name in resources}
        template = self.template(resources, outputs=outputs)
        return self.apply(self.name, template, *arguments, status=status)["outputs"]

    def read(self, volume_id):
        return self.cinder.get_volume(volume_id)

    def server(self):
        compute = self.connection.compute
        server = compute.create_server(
            name=f"{self.name}-outside",
            image_id=self.connection.image.find_image("cirros").id,
            flavor_id=compute.find_flavor("m1.tiny").id,
            networks="none",
        )
        self.addCleanup(compute.delete_server, server)
        wait_for(lambda: compute.get_server(server.id).status == "ACTIVE", "the server")
        return server.id

    def assert_no_drift(self):
        self.assertEqual([], self.heatlite("drift", self.name, "-f", "json").json)

    def assert_deletes_cleanly(self):
        self.delete(self.name)
        self.assertEqual([], self.volumes(self.name))

    def test_an_attached_volume_changes_in_place(self):
        server = self.server()
        link = attachment(server, "data")
        first = self.build(data=volume(description="old", metadata={"a": "1", "b": "2"}), link=link)

        wanted = {"name": f"{self.name}-ü", "size": 2, "metadata": {"b": "3"}, "read_only": True}
        self.assertEqual(first, self.build(data=volume(**wanted), link=link))

        found = self.read(first["data"])
        self.assertEqual((wanted["name"], None, 2), (found.name, found.description, found.size))
        self.assertEqual({"b": "3", "readonly": "True"}, own_metadata(found))
        self.assertIn("heatlite:attempt", found.metadata)
        self.assertEqual([server], servers_of(found))
        self.assert_no_drift()

        smaller = self.template({"data": volume(), "link": link})
        refusal = self.heatlite("apply", self.name, "-t", smaller, "--yes", status=2)
        self.assertIn("cannot shrink", refusal.stderr)
        self.assert_deletes_cleanly()

    def test_a_volume_changes_its_type_and_goes_back(self):
        volume_id = self.build(data=volume())["data"]
        first_type = self.read(volume_id).volume_type
        others = [one.name for one in self.cinder.types() if one.name != first_type]
        if not others:
            self.skipTest("the cloud has only one volume type")

        self.build(data=volume(volume_type=others[0]))
        self.assertEqual(others[0], self.read(volume_id).volume_type)
        self.build(data=volume())
        self.assertEqual(first_type, self.read(volume_id).volume_type)

    def test_an_attachment_moves_and_is_renamed(self):
        one, other = self.server(), self.server()
        volumes = {"a": volume(), "b": volume()}
        ids = self.build(**volumes, link=attachment(one, "a"))

        self.build(**volumes, link=attachment(other, "b", mountpoint="/dev/vdc"))
        self.assertEqual([[], [other]], [servers_of(self.read(ids[name])) for name in volumes])

        self.build(**volumes, renamed=attachment(other, "b"))
        self.assertEqual([other], servers_of(self.read(ids["b"])))
        self.assert_deletes_cleanly()

    def test_a_backup_outlives_its_volume_and_is_restored_into_another(self):
        old = volume("Snapshot", metadata={"of": "old"})
        data = volume(name=f"{self.name}-data", metadata={"of": "data"})
        link = attachment(self.server(), "data")
        ids = self.build(old=old, data=data, link=link)
        self.build(data=data, link=link)
        (backup,) = (one for one in self.cinder.backups() if one.volume_id == ids["old"])
        self.addCleanup(self.cinder.delete_backup, backup)
        self.assertEqual(("available", ""), (backup.status, backup.description))

        data["properties"]["backup_id"] = backup.id
        copy = volume(size=None, backup_id=backup.id)
        after = self.build(data=data, link=link, copy=copy)

        found = self.read(ids["data"])
        self.assertEqual((f"{self.name}-data", "in-use"), (found.name, found.status))
        self.assertEqual({"of": "data"}, own_metadata(found))
        self.assertEqual("data", found.metadata["heatlite:path"])
        self.assertEqual("copy", self.read(after["copy"]).metadata["heatlite:path"])
        self.assertGreater(self.cinder.get_backup(backup.id).updated_at, backup.updated_at)
        self.assert_no_drift()
        self.assert_deletes_cleanly()

    def test_a_stack_snapshot_is_restored_and_deleted_with_the_stack(self):
        link = attachment(self.server(), "data")
        volume_id = self.build(data=volume(description="then"), link=link)["data"]
        self.heatlite("snapshot", "create", self.name, "--name", "then")
        self.build(data=volume(description="now"), link=link)

        self.heatlite("snapshot", "restore", self.name, "then", "--yes")

        found = self.read(volume_id)
        self.assertEqual(("then", "in-use"), (found.description, found.status))
        self.assertIn(volume_id, [one.volume_id for one in self.cinder.backups()])
        self.assert_deletes_cleanly()
        self.assertNotIn(volume_id, [one.volume_id for one in self.cinder.backups()])

    def test_a_retained_volume_is_taken_over_and_repaired(self):
        volume_id = self.build(data=volume("Retain", metadata={"a": "1"}))["data"]
        self.addCleanup(self.cinder.delete_volume, volume_id)
        self.delete(self.name)
        self.assertEqual({"a": "1"}, self.read(volume_id).metadata)

        moves = self.write("moves.yaml", {"data": {"id": volume_id}})
        self.build("--moves", moves, data=volume(metadata={"a": "1"}))
        self.cinder.set_volume_metadata(volume_id, a="2")
        self.build("--repair", data=volume(size=2, metadata={"a": "1"}))

        found = self.read(volume_id)
        self.assertEqual((2, {"a": "1"}), (found.size, found.metadata))
        self.assert_deletes_cleanly()
