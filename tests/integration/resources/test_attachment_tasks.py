"""The tasks that attach and detach, for every type."""

from heatlite.plugin import CloudError
from heatlite.resources.cinder.tasks import VolumeAttachTask, VolumeDetachTask
from heatlite.scheduler import PollingTaskGroup, TaskRunner, Timeout, green, sleep
from tests.integration.resources.volume_base import MULTIATTACH, SERVER, VolumeTest, volume

LOST = ({"drop": "before"}, {"drop": "after"}, {"lands_after": 0.2}, {"status": 503})


class TasksTest(VolumeTest):
    def setUp(self):
        super().setUp()
        self.sim.add("volume type", "shared", extra_specs=MULTIATTACH)
        self.build(one=SERVER, two=SERVER, data=volume(), shared=volume(volume_type="shared"))
        self.sim.calls.clear()

    def attach(self, server="one", data="data", device=None):
        return VolumeAttachTask(self.lab.cloud, self.id_of(server), self.id_of(data), device)

    def detach(self, server="one", data="data"):
        return VolumeDetachTask(self.lab.cloud, self.id_of(server), self.id_of(data))

    def failure(self, task):
        return str(self.assertRaises(CloudError, self.finish, task))

    def test_a_task_that_runs_again_asks_for_nothing(self):
        for task in (self.attach, self.attach, self.detach, self.detach):
            self.finish(task())
        self.assertEqual((1, 1), (len(self.sent("POST")), len(self.sent("DELETE"))))

    def test_a_request_that_is_under_way_is_awaited(self):
        storage, ids = self.lab.cloud.storage, (self.id_of("one"), self.id_of("data"))
        storage.attach(*ids, None)
        self.assertEqual("in-use", self.finish(self.attach())["status"])
        storage.detach(*ids)
        self.finish(self.detach())
        self.assertEqual("available", self.data()["status"])
        self.assertEqual((1, 1), (len(self.sent("POST")), len(self.sent("DELETE"))))

    def test_a_detach_undoes_an_attach_that_is_under_way(self):
        self.lab.cloud.storage.attach(self.id_of("one"), self.id_of("data"), None)
        self.finish(self.detach())
        self.assertEqual([], self.links())

    def test_lost_replies_are_survived(self):
        for name in ("data", "shared"):
            for how in LOST:
                for method in ("POST", "DELETE"):
                    self.sim.inject("compute", method, "attachments", count=1, **how)
                self.finish(self.attach(data=name))
                self.assertEqual("in-use", self.data(name)["status"], how)
                self.finish(self.detach(data=name))
                self.assertEqual([], self.links(), how)

    def test_a_locked_server_is_waited_for(self):
        def unlock():
            yield from sleep(300)
            self.sim.set("servers", self.id_of("one"), locked=False)

        for task, links in ((self.attach, [("one", "data")]), (self.detach, [])):
            self.sim.set("servers", self.id_of("one"), locked=True)
            self.assertRaises(Timeout, TaskRunner(task()), timeout=100)
            self.finish(PollingTaskGroup([task(), unlock]))
            self.assertEqual(links, self.links())

    def test_a_volume_attached_elsewhere_names_that_server(self):
        self.finish(self.attach("two"))
        self.assertIn(f"is attached to server {self.id_of('two')}", self.failure(self.attach()))
        self.finish(self.detach())
        self.assertEqual([("two", "data")], self.links())

    def test_a_device_that_is_taken_fails_soon(self):
        self.finish(self.attach(device="/dev/vdb"))
        self.assertIn("is in use", self.failure(self.attach(data="shared", device="/dev/vdb")))

    def test_a_volume_in_error_names_the_state(self):
        self.sim.set("volumes", self.id_of("data"), status="error")
        self.assertIn("status error", self.failure(self.attach()))

    def test_work_that_nova_gives_up_fails(self):
        self.sim.fail_next("volumes", "attach")
        self.sim.fail_next("volumes", "detach")
        self.assertIn("gave up attaching", self.failure(self.attach()))
        self.finish(self.attach())
        self.assertIn("gave up, and left it in-use", self.failure(self.detach()))

    def test_a_shared_volume_is_detached_once_this_server_has_left(self):
        self.finish(PollingTaskGroup([self.attach(server, "shared") for server in ("one", "two")]))
        self.finish(self.detach("one", "shared"))
        self.assertEqual(
            ([("two", "shared")], "in-use"), (self.links(), self.data("shared")["status"])
        )

    def test_a_detach_waits_for_nova_to_agree(self):
        def forget():
            yield from sleep(20)
            self.sim.set("servers", self.id_of("one"), volumes_attached=[])

        def detach():
            began = self.lab.clock.elapsed
            yield from self.detach()()
            self.assertGreaterEqual(self.lab.clock.elapsed - began, 20)

        self.sim.set("servers", self.id_of("one"), volumes_attached=[{"id": self.id_of("data")}])
        green.pause(5)
        self.finish(PollingTaskGroup([detach, forget]))

    def test_a_volume_that_is_missing_or_being_deleted_counts_as_detached(self):
        self.finish(self.attach())
        self.sim.set("volumes", self.id_of("data"), status="deleting")
        green.pause(5)
        self.finish(self.detach())
        self.sim.remove("volumes", self.id_of("data"))
        green.pause(5)
        self.finish(self.detach())
        self.assertEqual([], self.sent("DELETE"))
