from tests.contract.base import NOBODY, ContractTest, discard, reach, read, wait_for


class VolumeTest(ContractTest):
    def test_a_create_request_is_checked_before_it_is_accepted(self):
        create = self.cinder.volumes.create
        self.refused(400, "size", create, 0)
        self.refused(400, "Invalid image identifier", create, 1, imageRef=NOBODY)
        self.refused(404, "Volume type with name", create, 1, volume_type=self.name)
        self.refused(400, "is invalid", create, 1, availability_zone=self.name)

    def test_volumes_are_listed_by_metadata_and_in_pages(self):
        volumes = self.cinder.volumes
        first, second = (self.volume(metadata={"run": self.name, "n": n}) for n in "12")
        found = volumes.list(search_opts={"metadata": {"run": self.name, "n": "1"}})
        self.assertEqual([first.id], [one.id for one in found])
        paged = self.sdk.block_storage.volumes(name=self.name, limit=1)
        self.assertEqual(sorted([first.id, second.id]), sorted(one.id for one in paged))
        self.refused(400, "Invalid filters", volumes.list, search_opts={"id": first.id})
        limits = {limit.name: limit.value for limit in self.cinder.limits.get().absolute}
        self.assertGreaterEqual(limits["totalVolumesUsed"], 2)

    def test_a_volume_is_changed_in_place(self):
        volumes, volume = self.cinder.volumes, self.volume(metadata={"a": "1"})
        volumes.update(volume, description="changed", metadata={"b": "2"})
        volumes.set_metadata(volume, {"c": "3"})
        volumes.update_readonly_flag(volume, True)
        self.refused(400, "greater than current size", volumes.extend, volume, 1)
        volumes.extend(volume, 2)
        changed = reach(volume, "available", via="extending")
        self.assertEqual((2, "changed"), (changed["size"], changed["description"]))
        self.assertEqual({"b": "2", "c": "3", "readonly": "True"}, changed["metadata"])
        self.refused(400, "different", volumes.retype, volume, changed["volume_type"], "never")

    def test_a_snapshot_holds_its_volume_and_passes_on_no_metadata(self):
        volume = self.volume(imageRef=self.image_id, metadata={"a": "1"})
        snapshot = self.cinder.volume_snapshots.create(volume.id, name=self.name)
        self.addCleanup(discard, snapshot)
        reach(snapshot, "available", via="creating")
        self.refused(400, "have snapshots", self.cinder.volumes.delete, volume)
        copy = read(self.volume(None, snapshot_id=snapshot.id))
        self.assertEqual((1, "true", {}), (copy["size"], copy["bootable"], copy["metadata"]))

    def test_a_backup_outlives_its_volume(self):
        volume = self.volume(2)
        backup = self.cinder.backups.create(volume.id, name=self.name, description="marked")
        self.addCleanup(discard, backup)
        self.assertEqual("marked", reach(backup, "available", via="creating")["description"])
        discard(volume)
        self.refused(400, "too small", self.cinder.restores.restore, backup.id, self.volume().id)
        target = self.volume(2)
        self.cinder.restores.restore(backup.id, target.id)
        reach(target, "available", via="restoring-backup")
        reach(backup, "available", via="restoring")


class AttachmentTest(ContractTest):
    def test_nova_and_cinder_agree_from_attach_to_detach(self):
        nova, volume = self.nova.volumes, self.volume()
        server = self.boot()
        self.refused(409, "vm_state building", nova.create_server_volume, server.id, volume.id)
        reach(server, "ACTIVE", via="BUILD")

        nova.create_server_volume(server.id, volume.id)
        [listed] = nova.get_server_volumes(server.id)
        self.refused(400, "already attached", nova.create_server_volume, server.id, volume.id)
        [held] = reach(volume, "in-use", via="reserved attaching")["attachments"]
        self.assertEqual((server.id, listed.device), (held["server_id"], held["device"]))
        self.refused(400, "must not be migrating, attached", self.cinder.volumes.delete, volume)
        self.refused(400, "to extend", self.cinder_at("3.41").volumes.extend, volume.id, 2)
        self.cinder.volumes.extend(volume, 2)
        self.assertEqual(2, reach(volume, "in-use", via="extending")["size"])

        nova.delete_server_volume(server.id, volume.id)
        self.assertEqual([], reach(volume, "available", via="detaching")["attachments"])
        wait_for(lambda: not nova.get_server_volumes(server.id))
        self.refused(404, "is not attached", nova.delete_server_volume, server.id, volume.id)

    def test_a_server_takes_with_it_only_the_volumes_that_were_to_go(self):
        kept = self.volume()
        root = {"uuid": self.image_id, "source_type": "image", "boot_index": 0, "volume_size": 1}
        mappings = [
            {**root, "destination_type": "volume", "delete_on_termination": True},
            {"uuid": kept.id, "source_type": "volume", "destination_type": "volume"},
        ]
        server = self.boot(image=None, block_device_mapping_v2=mappings)
        built = reach(server, "ACTIVE", via="BUILD")
        self.assertEqual("", built["image"])
        [root_id] = {one["id"] for one in built["os-extended-volumes:volumes_attached"]} - {kept.id}
        doomed = self.cinder.volumes.get(root_id)
        self.refused(400, "root device", self.nova.volumes.delete_server_volume, server.id, root_id)

        self.nova.servers.delete(server)
        reach(doomed, None, via="in-use detaching available deleting")
        reach(kept, "available", via="in-use detaching")
