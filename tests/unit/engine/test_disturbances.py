"""What goes wrong around an operation: the connection, the login, the disk."""

from typing import ClassVar

import mock

from heatlite.errors import HeatliteError
from heatlite.plugin import Resource
from heatlite.store.records import StoreError
from heatlite.store.store import Store
from tests.unit.engine.base import Asker, EngineTest, attachment, server, stack, volume

TEMPLATE = stack(child={"type": "child.yaml"})
FILES = {"child.yaml": stack(s=server(), v=volume(), a=attachment("s", "v"))}
WHOLE = {"servers": 1, "volumes": 1, "ports": 1, "attachments": 1}


class DisturbanceTest(EngineTest):
    def build(self, **options):
        return self.lab.apply(TEMPLATE, files=FILES, **options)

    def census(self):
        return {kind: len(ids) for kind, ids in self.lab.leaks().items()}

    def assert_finished_by_running_again(self):
        self.lab.restart()
        result = self.build(observer=Asker(agree=False))
        self.assertEqual(("COMPLETE", WHOLE), (result.record.status, self.census()))

    def test_a_first_login_outlasts_dropped_connections(self):
        self.lab.simulator.inject("identity", "POST", drop="before", count=6)
        self.assertEqual((False, WHOLE), (self.build().failed, self.census()))

    def test_it_outlasts_a_gateways_404_once_the_cloud_has_shown_that_it_is_busy(self):
        self.lab.simulator.inject("identity", "POST", status=503, count=1)
        self.lab.simulator.inject("identity", "POST", status=404, gateway=True, count=6)
        self.assertEqual((False, WHOLE), (self.build().failed, self.census()))

    def test_the_id_is_stored_before_the_first_poll(self):
        self.lab.simulator.inject(
            "block-storage", "GET", "^/volumes/(?!detail)", latency=30, count=1
        )
        _, ids = self.meanwhile(lambda: self.apply(stack(v=volume())), (0.1, self.ids))
        self.assertEqual(self.lab.leaks()["volumes"], [ids["v"]])

    def test_a_create_whose_reply_is_lost_is_found_and_not_repeated(self):
        self.lab.simulator.inject(None, "POST", "^/(servers|volumes)$", lands_after=3)
        self.assertEqual((False, WHOLE), (self.build().failed, self.census()))

    def test_a_create_that_lands_after_its_repeat_is_deleted_with_the_stack(self):
        self.lab.simulator.inject(None, "POST", "^/volumes$", lands_after=200, count=1)
        self.apply(stack(v=volume()))
        self.lab.clock.advance(300)
        self.assertEqual({"volumes": 2}, self.census())
        self.lab.delete()
        self.assertEqual({}, self.census())

    def test_a_token_that_expires_midway_is_renewed(self):
        result, _ = self.meanwhile(self.build, (1, self.lab.simulator.revoke_tokens))
        self.assertEqual((False, WHOLE), (result.failed, self.census()), result.record.reason)

    def test_a_login_that_cannot_be_renewed_says_so_and_loses_nothing(self):
        knobs = self.lab.simulator.knobs

        def lock_out():
            knobs.password = "changed"
            self.lab.simulator.revoke_tokens()

        result, _ = self.meanwhile(self.build, (1, lock_out))
        self.assertIn("authentication expired", result.record.reason)
        servers = self.lab.leaks()["servers"]
        self.assert_finished_by_running_again()
        self.assertEqual(servers, self.lab.leaks()["servers"])

    def test_a_disk_that_fills_up_at_any_commit_stops_cleanly_and_loses_nothing(self):
        write = Store.write
        for room in range(100):
            self.lab, commits = self.new_lab(), []

            def write_while_there_is_room(*arguments, room=room, commits=commits):
                if len(commits) == room:
                    raise StoreError("database or disk is full")
                commits.append(write(*arguments))

            with mock.patch.object(Store, "write", write_while_there_is_room):
                try:
                    self.build()
                    break
                except HeatliteError as error:
                    self.assertIn("disk is full", str(error))
            self.assert_finished_by_running_again()
        self.assertGreater(room, 4)

    def test_a_killed_stack_does_not_read_as_in_progress(self):
        self.assertTrue(self.lab.crash(25, self.build))
        record = self.lab.engine.views.stack("test").record
        self.assertEqual("CREATE_FAILED", record.state)
        self.assertIn("run the same command again", record.reason)
        self.assertNotIn("CREATE_IN_PROGRESS", self.states().values())

    def test_an_interrupted_plugin_that_is_not_resumable_is_replaced(self):
        class Classic(Resource):
            live: ClassVar[list] = []

            def handle_create(self):
                self.physical_id = f"object-{len(self.live)}"
                self.live.append(self.physical_id)

            def check_create_complete(self, cookie):
                return self.physical_id != "object-0"

            def handle_delete(self):
                self.live.remove(self.physical_id)

        self.lab = self.new_lab({"Test::Classic": Classic})
        template = stack(it={"type": "Test::Classic"})
        self.assertTrue(self.lab.apply(template, timeout_minutes=1).failed)
        self.apply(template)
        self.assertEqual(["object-1"], Classic.live)
