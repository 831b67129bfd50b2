"""What a request or an idle operation costs does not grow with what else the service holds.

The measures are counts: statements, records decrypted, and the steps of SQLite's own machine.
"""

import collections
import contextlib
import gc
import json

import mock
import sqlalchemy as sa

from heatlite.scheduler import green
from heatlite.store.records import Row
from heatlite.store.sealing import Cipher
from heatlite.template.model import ResourceDefinition
from tests import crowding
from tests.integration.api.base import hot, slow
from tests.integration.api.guest_base import GuestTest, deploying, ref, typed
from tests.integration.remote.test_consent import applying


class CostTest(GuestTest):
    @contextlib.contextmanager
    def counting(self):
        counts, watched = collections.Counter(), set()

        def step():
            counts["steps"] += 1

        def executing(connection, cursor, *_):
            counts["statements"] += 1
            watched.add(cursor.connection)
            cursor.connection.set_progress_handler(step, 1)

        sa.event.listen(sa.Engine, "before_cursor_execute", executing)
        try:
            with mock.patch.object(Cipher, "open", autospec=True, side_effect=Cipher.open) as opens:
                yield counts
            counts["opened"] = opens.call_count
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", executing)
            for connection in watched:
                connection.set_progress_handler(None, 1)

    def cost(self, work):
        with self.counting() as counts:
            work()
        return counts

    def crowd(self, url, numbers):
        with crowding.transaction(self.folder) as connection:
            crowding.multiply(connection, url.rpartition("/")[2], numbers, self.demo.project)

    def test_lists_shows_and_polls_cost_the_same_among_twenty_times_the_stacks(self):
        url, admin = self.demo.begin(deploying(), tags="common"), self.client("admin")
        settings = self.agent_settings(url)
        self.answer(*self.take(settings))
        self.demo.wait(url, "CREATE_COMPLETE")
        self.crowd(url, range(30))
        marker = self.demo.get("/stacks?name=copy0")["stacks"][0]["id"]
        queries = ["", "status=FAILED", "name=test", "tags=rare", "show_nested=true"]
        queries += ["show_deleted=true", "not_tags_any=rare", f"parent={marker}", f"id={marker}"]
        for key in ("stack_name", "stack_status", "creation_time", "updated_time"):
            queries += [f"sort_keys={key}", f"sort_keys={key}&sort_dir=desc&marker={marker}"]
        works = {
            (who, query): lambda client=client, query=query: client.get(f"/stacks?limit=1&{query}")
            for who, client in {"member": self.demo, "admin": admin}.items()
            for query in queries
        }
        works |= {
            "show": lambda: self.demo.get(url),
            "by name": lambda: self.demo.get("/stacks/test", 302),
            "resource": lambda: self.resource(url, "deployment"),
            "poll": lambda: self.poll(settings),
            "configs": lambda: self.demo.get("/software_configs?limit=1"),
            "looking for work": self.service.dispatcher.resume_orphaned_work,
        }
        few = {name: self.cost(work) for name, work in works.items()}
        self.crowd(url, range(30, 600))
        many = {name: self.cost(work) for name, work in works.items()}
        grown = {n: (few[n], many[n]) for n in works if many[n].total() > 1.3 * few[n].total() + 20}
        self.assertEqual({}, grown)

    def test_reading_one_resource_opens_only_its_own_records(self):
        def opened(size):
            resources = {f"r{number}": typed("Value", value=number) for number in range(size)}
            resources["user"] = typed("Value", value=ref("r0"))
            child = {"child.yaml": json.dumps(hot(resources))}
            url = self.demo.create(hot({"child": {"type": "child.yaml"}}), f"s{size}", files=child)
            links = self.resource(url, "child")["links"]
            [nested] = [link["href"] for link in links if link["rel"] == "nested"]
            with self.counting() as counts:
                shown = self.resource(nested, "r0")
                self.demo.get(f"{nested}/resources/r0/metadata")
            self.assertEqual(
                (["user"], "child", {"value": 0}),
                (shown["required_by"], shown["parent_resource"], shown["attributes"]),
            )
            return counts["opened"]

        self.assertEqual(opened(1), opened(30))

    def test_reading_a_nested_stack_opens_nothing_of_those_beside_it(self):
        def opened(size):
            child = hot({"v": typed("Value", value=7)}, outputs={"out": {"value": ref("v")}})
            other = typed("ResourceGroup", count=size, resource_def=typed("Value", value=1))
            template = hot({"child": {"type": "child.yaml"}, "other": other})
            url = self.demo.create(template, f"s{size}", files={"child.yaml": json.dumps(child)})
            with self.counting() as counts:
                shown = self.resource(url, "child")
                [nested] = [link["href"] for link in shown["links"] if link["rel"] == "nested"]
                self.assertEqual(self.demo.outputs(nested), shown["attributes"])
                self.assertEqual(["out"], list(shown["attributes"]))
                self.assertEqual(["v"], list(self.demo.resources(nested)))
                self.assertEqual(2, len(self.demo.resources(url)))
                self.demo.get(f"{nested}/events?nested_depth=1")
                self.demo.get(f"{nested}/template")
                remotely = {"name": f"s{size}", "path": "child"}
                self.demo.request("POST", "/heatlite/resource", remotely, 200)
            return counts["opened"]

        self.assertEqual(opened(1), opened(30))

    def test_a_misspelt_name_opens_no_stack(self):
        self.demo.create(hot())
        with self.counting() as counts:
            reply = self.demo.request("POST", "/heatlite/show", {"name": "tset"}, 404)
        self.assertIn("did you mean 'test'", reply.text)
        self.assertEqual(0, counts["opened"])

    def test_a_page_of_configs_opens_only_its_own(self):
        for _ in range(5):
            self.demo.request("POST", "/software_configs", {"config": "true"}, 200)
        self.assertEqual(1, self.cost(lambda: self.demo.get("/software_configs?limit=1"))["opened"])

    def statements_while_waiting(self, begin, names):
        for name in names:
            begin(name)
        green.pause(2)
        return self.cost(lambda: green.pause(3))["statements"]

    def test_operations_that_wait_share_their_polls_of_the_store(self):
        sinks = {"event_sinks": [{"type": "zaqar-queue", "target": "events"}]}

        def begin(name):
            self.demo.begin(hot({"r": slow(3000)}), name, environment=sinks)

        alone = self.statements_while_waiting(begin, "a")
        self.assertLess(self.statements_while_waiting(begin, "bcdefghijk"), 1.3 * alone)

    def test_and_so_do_those_who_follow_them(self):
        def follow(position):
            path, body = "/heatlite/follow", {"position": position}
            return self.demo.request("POST", path, body).json.get("progress", {}).get("next")

        def begin(name):
            body = applying({"r": slow(3000)}, name)
            position = self.demo.request("POST", "/heatlite/apply", body, 200).json["progress"]
            green.pause(1)
            return follow(position["next"])

        def statements(names):
            positions = [begin(name) for name in names]
            return self.statements_while_waiting(lambda at: green.spawn(follow, at), positions)

        alone = statements("a")
        self.assertLess(statements("bcdefghijk"), 1.5 * alone)

    def test_an_operation_leaves_the_garbage_collector_nothing_for_each_resource(self):
        def remains():
            return sum(type(one) in (Row, ResourceDefinition) for one in gc.get_objects())

        gc.collect()
        gc.disable()
        self.addCleanup(gc.enable)
        before = remains()
        url = self.demo.create(hot({f"r{n}": typed("Value", value=[n]) for n in range(40)}))
        self.demo.resources(url, "with_detail=true")
        self.demo.update(url, "PATCH")
        self.demo.delete(url)
        green.pause(1)
        self.assertLess(remains() - before, 20)
