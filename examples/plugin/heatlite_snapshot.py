from heatlite.plugin import Impact, Resource, Schema, attribute, prop


class VolumeSnapshot(Resource):
    """A snapshot of a volume, which may be attached."""

    service = "block-storage"
    resumable = True
    loss = Impact.ERASES

    class Properties(Schema):
        volume_id: str = prop("The id of the volume.")

    def handle_create(self):
        create = self.cloud.storage.client.volume_snapshots.create
        options = {"name": self.physical_name, "force": True}
        return self.once(lambda m: create(self.props.volume_id, metadata=m.metadata, **options).id)

    def check_create_complete(self, snapshot_id):
        return self.cloud.storage.snapshots.reached(snapshot_id, "available", via={"creating"})

    def find_marked(self, marker, key):
        for snapshot in self.cloud.storage.snapshots.of(self.props.volume_id):
            if marker.metadata.items() <= snapshot["metadata"].items():
                return snapshot["id"]

    def handle_delete(self):
        snapshots = self.cloud.storage.snapshots
        if snapshots.show(self.physical_id)["status"] not in ("creating", "deleting"):
            snapshots.delete(self.physical_id)

    def check_delete_complete(self, _):
        self.handle_delete()  # Cinder deletes no snapshot that it is still making, so ask again.
        return self.cloud.storage.snapshots.gone(self.physical_id, failed={"error_deleting"})

    @attribute("size", "integer")
    def size(self):
        """The size in GiB."""
        return self.cloud.storage.snapshots.show(self.physical_id)["size"]
