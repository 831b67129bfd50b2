"""A new service finishes, unasked, what the last release had accepted when it was killed."""

import contextlib

import sqlalchemy as sa

from heatlite.scheduler import green
from heatlite.store import tables
from heatlite.store.listing import Entries
from heatlite.store.settings import StoreSettings
from heatlite.store.store import Store
from tests import crowding
from tests.integration.api.base import hot
from tests.integration.store.base import StoreTest, saving
from tests.integration.store.release import cloud_objects
from tests.integration.store.released_base import ReleasedServiceTest, Upgrading, cloud_ids


class Steps(ReleasedServiceTest):
    def setUp(self):
        super().setUp()
        # With no request meanwhile, so that none can be what sets the work going.
        green.pause(30)
        self.cloud = cloud_objects(self.simulator)
        listed = self.demo.get("/stacks")["stacks"]
        self.urls = {one["stack_name"]: one["links"][0]["href"] for one in listed}

    def assert_stack(self, stack, status, ids):
        """The stack lists these volumes, and no other that it had is left in the cloud."""
        shown = self.demo.get(self.urls[stack])["stack"]
        self.assertEqual(status, shown["stack_status"], shown["stack_status_reason"])
        self.assertCountEqual(ids, cloud_ids(self.demo.resources(self.urls[stack]).values()))
        left = self.recorded_objects(stack) & self.cloud.keys()
        self.assertCountEqual(ids, [key for key in left if self.cloud[key]["kind"] == "volumes"])

    def check_create(self):
        self.assert_stack("creating", "CREATE_COMPLETE", self.recorded_objects("creating"))

    def check_update(self):
        ids = self.recorded_objects("updating") - {self.recorded_id("updating", "old")}
        self.assert_stack("updating", "UPDATE_COMPLETE", ids)

    def check_adopt(self):
        self.assert_stack("adopting", "ADOPT_COMPLETE", self.recorded_objects("adopting"))
        dotted = self.demo.resources(self.urls["adopting"])["db.backup"]
        self.assertEqual(self.recorded_id("adopting", "db.backup"), dotted["physical_resource_id"])

    def check_delete(self):
        self.assertNotIn("deleting", self.urls)
        self.assertEqual(set(), self.recorded_objects("deleting") & self.cloud.keys())

    def check_snapshot(self):
        url, volume = self.urls["snapshotting"], self.recorded_id("snapshotting", "db.backup")
        self.assert_stack("snapshotting", "SNAPSHOT_COMPLETE", [volume])
        [snapshot] = self.demo.get(f"{url}/snapshots")["snapshots"]
        self.assertEqual(("v1.0", "COMPLETE"), (snapshot["name"], snapshot["status"]))
        [backup] = self.recorded_objects("snapshotting") - {volume}
        self.demo.request("POST", f"{url}/snapshots/{snapshot['id']}/restore", expect=202)
        self.demo.wait(url, "RESTORE_COMPLETE")
        self.assertEqual(1, len(self.requests_like(f"POST .*/backups/{backup}/restore$")))

    def check_hook(self):
        url = self.urls["paused"]
        self.assertEqual("CREATE_IN_PROGRESS", self.demo.status(url))
        body = {"unset_hook": "pre-create"}
        self.demo.request("POST", f"{url}/resources/db.backup/signal", body, 200)
        self.demo.wait(url, "CREATE_COMPLETE")

    def check_rollbacks(self):
        self.assert_stack("undoing", "ROLLBACK_COMPLETE", [])
        for stack in ("failing", "reverting"):
            self.assert_stack(stack, "ROLLBACK_COMPLETE", [self.recorded_id(stack, "kept")])

    def check_protection(self):
        url = self.urls["protected"]
        self.assertIn("protected", self.demo.request("DELETE", url, expect=400).text)
        self.assertIn("protected", self.demo.request("PUT", url, {"template": hot()}, 400).text)
        self.assertIn(self.recorded_id("protected", "kept"), self.cloud)

    def check_nothing_is_made_twice(self):
        recorded = {key for stack in self.recording.facts for key in self.recorded_objects(stack)}
        self.assertEqual(set(), self.cloud.keys() - recorded)

    def check_all_kinds(self):
        self.check_nothing_is_made_twice()
        self.check_create()
        self.check_update()
        self.check_adopt()
        self.check_delete()
        self.check_snapshot()
        self.check_hook()
        self.check_rollbacks()
        self.check_protection()


class TakingUpTest(Steps):
    def test_a_create_an_update_an_adopt_and_a_delete_end_with_no_duplicate(self):
        self.check_nothing_is_made_twice()
        self.check_create()
        self.check_update()
        self.check_adopt()
        self.check_delete()

    def test_a_snapshot_of_a_dotted_name_is_finished_and_can_be_restored(self):
        self.check_snapshot()

    def test_a_dotted_name_stays_paused_until_its_hook_is_cleared(self):
        self.check_hook()

    def test_rollbacks_are_finished_and_an_update_that_fails_later_still_rolls_back(self):
        self.check_rollbacks()

    def test_a_protected_stack_stays_protected(self):
        self.check_protection()

    def test_the_rollback_of_a_protected_stack_deletes_what_its_update_had_made(self):
        self.assert_stack("protected", "ROLLBACK_COMPLETE", [self.recorded_id("protected", "kept")])


class ListsTest(Upgrading, StoreTest):
    def test_the_upgrade_lists_every_stack_as_a_commit_would(self):
        self.install("service", self.folder)
        settings = StoreSettings(database_url=self.recording.database_url)
        store = self.enterContext(contextlib.closing(Store(self.folder, settings)))
        with crowding.transaction(self.folder, settings.database_url) as connection:
            listed = [dict(one) for one in connection.execute(tables.listings.select()).mappings()]
            ids = set(connection.scalars(sa.select(tables.stacks.c.root_id)))
        expected = [
            listing
            for root, _ in store.search.by_ids(list(ids))
            for listing in Entries.of(root, saving(*store.tree(root.id)[0])).listings
        ]
        self.assertGreaterEqual(len(expected), len(self.recording.facts))
        self.assertCountEqual(expected, listed)


class ListsOnMariaDBTest(ListsTest):
    on_mariadb = True


class MissingKeyTest(Steps):
    loses_key = True

    def test_an_upgrade_without_the_key_loses_no_operation_once_the_key_is_back(self):
        self.check_all_kinds()


class MariaDBTest(Steps):
    on_mariadb = True

    def test_every_operation_is_taken_from_the_dead_engine_and_finished(self):
        self.check_all_kinds()


class MissingKeyOnMariaDBTest(MissingKeyTest):
    on_mariadb = True
