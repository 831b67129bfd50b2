"""Rewriting the markers of a resource that has moved."""

from heatlite.plugin import Marker
from tests.integration.resources.standalone_base import StandaloneTest


class MarkingTest(StandaloneTest):
    def move(self, resource):
        """Returns the number of changing requests that it took."""
        resource.host.root_stack_name, resource.host.path = "other", "tier.moved"
        start = len(self.sim.calls)
        self.finish(resource.perform("mark"))
        return sum(call.method != "GET" for call in self.sim.calls[start:])

    def assert_moves(self, resource, *reads):
        before = [Marker.on(read()) for read in reads]
        self.assertEqual(len(reads), self.move(resource))
        expected = [Marker("other", "tier.moved", one.attempt) for one in before]
        self.assertEqual(expected, [Marker.on(read()) for read in reads])
        self.assertEqual(0, self.move(resource))

    def reader(self, resource):
        return lambda: resource.marked_objects().get(resource.physical_id)

    def test_a_marker_in_a_description_tags_or_metadata_names_the_new_place(self):
        formats = {"container_format": "bare", "disk_format": "raw"}
        for resource in (
            self.make("Neutron::Net", tags=["mine"]),
            self.make("Neutron::FloatingIP", floating_network="public"),
            self.make("Cinder::Volume", size=1, metadata={"k": "v"}, read_only=True),
            self.make("Glance::WebImage", location="http://example.test/disk", **formats),
            self.make("Aodh::EventAlarm"),
            self.listener(),
        ):
            self.assert_moves(resource, self.reader(resource))
            self.assertEqual({}, resource.drift())

    def test_a_server_marks_its_own_ports_too(self):
        server = self.server(networks=[{"subnet": "private-subnet"}], tags=["mine"])
        (port,) = server.made().values()
        ports = self.lab.cloud.network.ports
        self.assert_moves(server, self.reader(server), lambda: ports.get(port))
        self.assertEqual({}, server.drift())

    def test_snapshots_are_marked(self):
        cloud = self.lab.cloud
        for source, objects in (
            (self.server(), cloud.images),
            (self.make("Cinder::Volume", size=1), cloud.storage.backups),
        ):
            saved = source.Snapshot("saved", {"source": source.physical_id}, cloud=cloud)
            self.finish(saved.create())
            self.assert_moves(saved, lambda o=objects, s=saved: o.get(s.physical_id))

    def test_a_restore_does_not_bring_back_the_former_place(self):
        volume = self.make("Cinder::Volume", size=1)
        saved = volume.Snapshot("saved", {"source": volume.physical_id}, cloud=self.lab.cloud)
        self.finish(saved.create())
        self.finish(volume.perform("restore", saved.physical_id))
        self.move(volume)
        self.finish(volume.perform("restore", saved.physical_id))
        self.assertEqual("tier.moved", Marker.on(self.record("volumes", volume)).path)

    def test_an_object_whose_marker_is_missing_or_fixed_is_left_alone(self):
        group, retained = self.make("Neutron::SecurityGroup", description="web"), self.server()
        self.finish(retained.retain())
        # As an earlier release made it.
        self.sim.set("security_groups", group.physical_id, tags=[])
        rule = self.make("Neutron::SecurityGroupRule", security_group=group.physical_id)
        self.assertEqual([0] * 3, [self.move(one) for one in (group, retained, rule)])

    def test_an_object_that_is_gone_is_skipped(self):
        for resource in (self.server(), self.make("Neutron::Net"), self.listener()):
            self.finish(resource.delete())
            self.assertEqual(0, self.move(resource))

    def test_a_refusal_is_only_a_warning(self):
        server = self.server()
        self.sim.set("servers", server.physical_id, status="ERROR")
        self.move(server)
        self.assertIn("still names its former place", server.host.events[-2])
