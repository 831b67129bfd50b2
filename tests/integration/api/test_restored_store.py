"""A store that was restored from a backup builds nothing a second time."""

import contextlib
import json

from heatlite.scheduler import green
from heatlite.store.store import Store
from tests.integration.api.base import hot, slow
from tests.integration.api.guest_base import server
from tests.integration.api.test_restarts import RestartTest, disk


class RestoredStoreTest(RestartTest):
    def back_up(self):
        self.service.store.upkeep.back_up(self.folder / "backup")

    def restore(self):
        self._process.close()
        for file in self.folder.glob("heatlite.db*"):
            file.unlink()
        with contextlib.closing(Store(self.folder)) as store:
            store.upkeep.restore(self.folder / "backup")
        self.restart()

    def test_an_update_is_refused_only_if_it_would_build_what_exists(self):
        url = self.demo.create(hot({"old": disk(1)}))
        self.back_up()
        body = {"template": hot({"old": disk(1), "new": disk(2)})}
        self.demo.update(url, **body)
        made = self.demo.resources(url)["new"]["physical_resource_id"]
        self.restore()
        for path in (url, f"{url}/preview"):
            self.assertIn(f"new (volume {made})", self.demo.request("PUT", path, body, 400).text)
        self.demo.update(url, template=hot({"old": disk(1), "other": disk(3)}))
        self.assertEqual([1, 2, 3], self.sizes())

    def test_so_is_an_update_of_a_nested_stack(self):
        url = self.demo.create(
            hot({"kid": {"type": "k.yaml"}}), files={"k.yaml": json.dumps(hot())}
        )
        kid = self.demo.resources(url)["kid"]["links"][-1]["href"]
        self.back_up()
        self.demo.update(kid, template=hot({"new": disk()}))
        self.restore()
        refused = self.demo.request("PUT", kid, {"template": hot({"new": disk()})}, 400)
        self.assertIn("kid.new (volume", refused.text)

    def test_an_operation_that_was_in_progress_is_not_done_again(self):
        url = self.demo.begin(hot({"wait": slow(30), "new": disk() | {"depends_on": "wait"}}))
        green.pause(10)
        self.back_up()
        self.demo.wait(url, "CREATE_COMPLETE")
        self.restore()
        reason = self.demo.wait(url, "CREATE_FAILED")["stack_status_reason"]
        self.assertEqual((True, [1]), ("restored from a backup" in reason, self.sizes()))

    def test_so_is_a_create(self):
        self.back_up()
        self.demo.create(hot({"new": disk()}))
        self.restore()
        body = {"stack_name": "test", "template": hot({"new": disk()})}
        for path in ("/stacks", "/stacks/preview"):
            self.assertIn("choose another name", self.demo.request("POST", path, body, 400).text)
        self.assertEqual([1], self.sizes())

    def test_what_a_deleted_stack_has_left_hinders_no_create(self):
        template = hot({"server": server() | {"deletion_policy": "Retain"}})
        url = self.demo.create(template)
        # Nova will not take the marker off a server in this state.
        self.simulator.set("servers", self.leaks()["servers"][0], status="SHELVED")
        self.demo.delete(url)
        self.demo.create(template)
        self.assertEqual(2, len(self.leaks()["servers"]))

    def test_a_retained_server_that_failed_to_boot_hinders_no_later_update(self):
        template = hot({"server": server() | {"deletion_policy": "Retain"}})
        self.simulator.fail_next("servers")
        url = self.demo.create(template, ends="CREATE_FAILED")
        self.demo.update(url, template=template)
        self.demo.request("PATCH", f"{url}/resources/server", {"mark_unhealthy": True}, 200)
        self.demo.update(url, template=template)
        self.assertEqual(3, len(self.leaks()["servers"]))

    def test_the_objects_of_another_stack_of_that_name_hinder_no_update(self):
        template = hot({"disk": disk(), "server": server()})
        self.back_up()
        self.demo.create(template)
        self.restore()
        self.demo.update(self.demo.create(hot()), template=template)
        self.assertEqual([1, 1], self.sizes())
