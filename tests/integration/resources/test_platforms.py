"""What the table of lives cannot say of Magnum, Trove, Mistral and Zaqar."""

import json

import testtools

from heatlite.plugin import Impact
from heatlite.resources.trove.contents import Contents, Database
from heatlite.resources.zaqar.api import Queues
from heatlite.testing import Lab
from tests.lives.case import attr, ref, resource
from tests.lives.rows.mistral import workflow


class PlatformTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab())

    def attempt(self, outputs=None, **resources):
        shown = {name: {"value": value} for name, value in (outputs or {}).items()}
        return self.lab.apply({"resources": resources, "outputs": shown})

    def apply(self, outputs=None, **resources):
        stack = self.attempt(outputs, **resources)
        self.assertFalse(stack.failed, stack.record.reason)
        return stack

    def refusal(self, **resources):
        with self.assertRaisesRegex(Exception, ".") as caught:
            self.attempt(**resources)
        return str(caught.exception)

    def impact(self, **resources):
        (change,) = self.lab.plan({"resources": resources}).changes
        return change.impact

    def only(self, kind):
        (one,) = self.lab.simulator.inventory()[kind].values()
        return one

    def delete(self):
        stack = self.lab.delete()
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertEqual({}, self.lab.leaks())


def cluster(**more):
    usual = {"coe": "kubernetes", "image": "cirros", "external_network": "public"}
    return {
        "template": resource("OS::Magnum::BayModel", docker_volume_size=3, **usual),
        "cluster": resource("OS::Magnum::Cluster", cluster_template=ref("template"), **more),
    }


class MagnumTest(PlatformTest):
    def test_a_failed_resize_keeps_the_cluster_and_is_tried_again(self):
        self.apply(**cluster())
        first = self.only("clusters")["id"]
        self.lab.simulator.fail_next("clusters", "update", message="No room.")
        self.assertIn("No room.", self.attempt(**cluster(node_count=2)).record.reason)
        self.apply(**cluster(node_count=2))
        held = self.only("clusters")
        self.assertEqual((first, "UPDATE_COMPLETE"), (held["id"], held["status"]))
        self.assertEqual(Impact.INTERRUPTS, self.impact(**cluster(node_count=1)))

    def test_a_failed_delete_can_be_repeated(self):
        self.apply(**cluster())
        self.lab.simulator.fail_next("clusters", "delete", message="A port is left.")
        self.assertIn("A port is left.", self.lab.delete().record.reason)
        self.delete()

    def test_a_new_discovery_url_is_refused(self):
        self.apply(**cluster())
        self.assertIn("discovery URL", self.refusal(**cluster(discovery_url="https://a.invalid")))


CLERK = {"name": "clerk", "password": "first_word", "databases": ["shop"]}


def database(*names, **more):
    usual = {"flavor": "m1.small", "size": 2, "databases": [{"name": name} for name in names]}
    return resource("OS::Trove::Instance", **usual | more)


class TroveTest(PlatformTest):
    def test_only_a_database_that_was_taken_out_is_erased(self):
        self.apply(db=database("shop", "old"))
        contents = Contents(self.lab.cloud, self.only("database_instances")["id"])
        contents.set_databases([], [Database({"name": "theirs"})])
        self.assertEqual([], self.lab.engine.drift("test"))
        self.assertEqual(Impact.NONE, self.impact(db=database("shop", "old", "new")))
        self.assertEqual(Impact.ERASES, self.impact(db=database("shop")))
        self.apply(db=database("shop"))
        self.assertEqual({"shop", "theirs"}, contents.databases())

    def test_a_password_changes_and_is_never_shown(self):
        for password in ("first_word", "second_word"):
            user = {"name": "clerk", "password": password, "databases": ["shop"]}
            self.apply(db=database("shop", users=[user]))
            (held,) = self.only("database_instances")["users"].values()
            self.assertEqual(password, held["password"])
        self.assertNotIn("_word", str(self.lab.events()))

    def test_a_user_who_loses_access_is_interrupted(self):
        self.apply(db=database("shop", "stock", users=[CLERK]))
        for users, impact in (
            ([CLERK | {"databases": ["shop", "stock"]}, CLERK | {"name": "audit"}], Impact.NONE),
            ([CLERK | {"databases": ["stock"]}], Impact.INTERRUPTS),
            ([CLERK | {"password": "other"}], Impact.INTERRUPTS),
            ([], Impact.INTERRUPTS),
        ):
            self.assertEqual(impact, self.impact(db=database("shop", "stock", users=users)))

    def test_a_user_that_a_failed_update_made_is_deleted(self):
        self.apply(db=database("shop", users=[CLERK]))
        self.lab.simulator.inject("database", "PUT", "users", status=400, count=1)
        stack = self.attempt(db=database("shop", users=[CLERK, CLERK | {"name": "audit"}]))
        self.assertEqual((True, 2), (stack.failed, len(self.only("database_instances")["users"])))
        self.apply(db=database("shop", users=[CLERK]))
        self.assertEqual(["clerk@%"], list(self.only("database_instances")["users"]))

    def test_a_rollback_restores_the_password_although_the_size_and_a_new_database_stay(self):
        self.apply(db=database("shop", users=[CLERK]))
        changed = database("shop", "new", size=3, users=[CLERK | {"password": "other_word"}])
        last = resource("OS::Heat::TestResource", fail=True) | {"depends_on": "db"}
        self.lab.apply({"resources": {"db": changed, "last": last}}, rollback=True)
        self.assertEqual(
            "first_word", self.only("database_instances")["users"]["clerk@%"]["password"]
        )
        self.assertNotIn("_word", str(self.lab.events()))
        left = {"resources": {"db": database("shop", "new", users=[CLERK])}}
        self.assertEqual([], self.lab.plan(left).changes)
        self.assertEqual([["size"]], [[*one.properties] for one in self.lab.engine.drift("test")])

    def test_twins_and_the_contents_of_a_replica_are_refused(self):
        self.assertIn("given twice", self.refusal(db=database("shop", "shop")))
        twins = [CLERK, CLERK | {"password": "other"}]
        self.assertIn("given twice", self.refusal(db=database("shop", users=twins)))
        copy = database("shop", replica_of=ref("db"))
        self.assertIn("of its source", self.refusal(db=database(), copy=copy))

    def test_what_trove_cannot_do_is_refused(self):
        self.apply(db=database("shop"))
        self.assertIn("cannot shrink", self.refusal(db=database("shop", size=1)))
        latin = database(databases=[{"name": "shop", "character_set": "latin1"}])
        self.assertIn("character set", self.refusal(db=latin))
        self.assertIn("makes its own", self.refusal(db=database(networks=[{"port": "p"}])))

    def test_either_size_can_be_applied_after_a_rollback_past_a_resize(self):
        self.apply(db=database())
        last = resource("OS::Heat::TestResource", fail=True) | {"depends_on": "db"}
        self.lab.apply({"resources": {"db": database(size=3), "last": last}}, rollback=True)
        for size in (2, 3):
            self.apply(db=database(size=size))
            self.assertEqual(3, self.only("database_instances")["volume"]["size"])

    def test_a_resize_that_trove_undoes_fails(self):
        self.apply(db=database())
        self.lab.simulator.fail_next("database_instances", "resize", message="No host.")
        self.assertIn("kept its former size", self.attempt(db=database(size=3)).record.reason)

    def test_an_instance_in_error_is_replaced_only_if_it_never_held_data(self):
        self.lab.simulator.fail_next("database_instances", "create", message="No host.")
        self.assertIn("No host.", self.attempt(db=database()).record.reason)
        self.apply(db=database())
        sound = self.only("database_instances")["id"]
        self.lab.simulator.set("database_instances", sound, status="ERROR")
        self.lab.engine.perform("test", "check")
        self.attempt(db=database())
        self.assertEqual(sound, self.only("database_instances")["id"])

    def test_a_replica_gets_its_own_size_and_a_fixed_ip_its_subnet(self):
        networks = [{"network": "private", "fixed_ip": "10.0.0.9"}]
        self.apply(db=database(networks=networks), copy=database(size=3, replica_of=ref("db")))
        source, replica = self.lab.simulator.inventory()["database_instances"].values()
        self.assertEqual({"net-id", "subnet_id", "ip_address"}, set(source["nics"][0]))
        self.assertEqual((source["id"], {"size": 3}), (replica["replica_of"], replica["volume"]))


def external(**more):
    actions = {name: {"workflow": ref(name.lower())} for name in ("CREATE", "UPDATE", "DELETE")}
    return {
        "create": workflow(name="create", output={"resource_id": "thing"}),
        "update": workflow(name="update"),
        "delete": workflow(name="delete"),
        "it": resource("OS::Mistral::ExternalResource", actions=actions, **more),
    }


class MistralTest(PlatformTest):
    def executions(self):
        return self.lab.cloud.rest("workflow").get("/v2/executions")["executions"]

    def test_a_signal_runs_a_workflow(self):
        self.apply(flow=workflow(input={"who": "you", "when": "now"}))
        self.lab.signal("flow", {"input": {"who": "me"}})
        with self.assertRaisesRegex(Exception, r"workflow lacks \(it has when, who\)"):
            self.lab.signal("flow", {"input": {"whom": "me"}})
        (run,) = self.executions()
        self.assertEqual({"who": "me", "when": "now"}, json.loads(run["input"]))
        self.delete()
        self.assertEqual([], self.executions())

    def test_a_trigger_that_has_run_out_is_not_made_again(self):
        run = {"name": ref("flow"), "input": {"who": "me"}}
        timer = resource("OS::Mistral::CronTrigger", first_time="2099-01-01 00:00", workflow=run)
        self.apply(flow=workflow(), timer=timer)
        path = "/v2/cron_triggers/" + self.only("cron_triggers")["name"]
        self.lab.cloud.rest("workflow").request("DELETE", path)
        self.assertEqual([], self.lab.engine.drift("test"))
        left = {"left": attr("timer", "remaining_executions")}
        self.assertEqual({"left": 0}, self.apply(left, flow=workflow(), timer=timer).outputs)
        self.assertEqual({}, self.lab.simulator.inventory()["cron_triggers"])

    def test_each_workflow_gets_the_outputs_of_those_before(self):
        for who in ("me", "you"):
            stack = self.apply({"id": ref("it")}, **external(input={"who": who}))
            self.assertEqual({"id": "thing"}, stack.outputs)
        self.delete()
        runs = self.executions()
        self.assertEqual(["create", "update", "delete"], [one["workflow_name"] for one in runs])
        outputs = json.loads(runs[-1]["params"])["env"]["heat_extresource_data"]
        self.assertEqual({"resource_id": "thing", "said": "hi"}, outputs)

    def test_sweep_a_crash_never_runs_a_workflow_twice(self):
        flows = {name: one for name, one in external().items() if name != "it"}
        self.apply(**flows)
        for step in range(100):
            crashed = self.lab.crash(step, lambda: self.attempt(**external()))
            self.apply(**external())
            crashed |= self.lab.crash(step, lambda: self.attempt(**flows))
            self.apply(**flows)
            names = [one["workflow_name"] for one in self.executions()]
            self.assertEqual(["create", "delete"] * (step + 1), names)
            if not crashed:
                return
        self.fail("it never ran to its end")

    def test_a_failed_workflow_fails_the_action_and_runs_again(self):
        self.apply(**external())
        self.lab.simulator.fail_next("workflows", "run", message="It broke.")
        self.assertIn("It broke.", self.lab.delete().record.reason)
        self.delete()
        self.assertEqual(["SUCCESS", "ERROR", "SUCCESS"], [x["state"] for x in self.executions()])

    def test_a_listed_input_replaces_it_and_always_update_is_refused(self):
        for who in ("me", "you"):
            self.apply(**external(input={"who": who}, replace_on_change_inputs=["who"]))
        names = [one["workflow_name"] for one in self.executions()]
        self.assertEqual(["create", "create", "delete"], names)
        self.assertIn("always_update", self.refusal(**external(always_update=True)))


class ZaqarTest(PlatformTest):
    def test_anothers_queue_is_neither_taken_nor_deleted(self):
        queues = self.lab.cloud.collection(Queues)
        # It is on the second page of those that match.
        for name in [*(f"{number}jobs" for number in range(10)), "jobs"]:
            queues.create({"name": name, "metadata": {}})
        stack = self.attempt(queue=resource("OS::Zaqar::Queue", name="jobs"))
        self.assertIn("exists already", stack.record.reason)
        self.lab.delete()
        self.assertIsNotNone(queues.get("jobs"))

    def test_a_queue_that_would_have_to_go_before_its_successor_is_refused(self):
        queue = resource("OS::Zaqar::Queue", name="jobs")
        self.assertIn("only one of them", self.refusal(one=queue, other=queue))
        self.apply(one=queue)
        self.assertIn("--moves", self.refusal(other=queue))

    def test_a_trigger_keeps_its_trust_through_an_update(self):
        trusts = set()
        for who in ("me", "you"):
            run = {"queue_name": ref("queue"), "workflow_id": ref("flow"), "input": {"who": who}}
            trigger = resource("OS::Zaqar::MistralTrigger", **run)
            self.apply(queue=resource("OS::Zaqar::Queue"), flow=workflow(), trigger=trigger)
            options = self.only("subscriptions")["options"]
            self.assertEqual({"who": who}, json.loads(options["post_data"])["input"])
            trusts.add(options["trust_id"])
        self.assertEqual(1, len(trusts))

    def test_a_cloud_without_the_service_is_refused(self):
        self.lab.simulator.knobs.absent.add("message")
        self.assertIn("message", self.refusal(queue=resource("OS::Zaqar::Queue")))
