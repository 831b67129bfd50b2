import contextlib
import json

import requests
import testtools

from heatlite.errors import Refused
from heatlite.resources.signals.conditions import WaitCondition
from heatlite.scheduler import green, now
from heatlite.template.faults import TemplateError
from heatlite.testing import Lab
from tests.integration.resources.heat_base import stored_bytes, stored_resource
from tests.lives.case import attr, ref, resource
from tests.unit.engine.meanwhile import meanwhile

NATIVE, AWS = "OS::Heat::WaitConditionHandle", "AWS::CloudFormation::WaitConditionHandle"


def waiting(count=1, handle=None, timeout=600, **more):
    resources = {
        "handle": handle or resource(NATIVE),
        "wait": resource(
            "OS::Heat::WaitCondition", handle=ref("handle"), timeout=timeout, count=count
        ),
        **more,
    }
    return {"resources": resources, "outputs": {"data": {"value": attr("wait", "data")}}}


def server(version=1, **properties):
    script = {"list_join": [" ", [attr("handle", "curl_cli"), f"# {version}"]]}
    usual = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    return resource("OS::Nova::Server", user_data=script, **usual | properties)


class WaitCase(testtools.TestCase):
    served = True

    def setUp(self):
        super().setUp()
        self.lab = self.enterContext(Lab(guests=False, served=self.served))

    @contextlib.contextmanager
    def applying(self, template, **options):
        """The block runs while the stack waits. Afterwards there is `self.stack`."""
        with meanwhile(lambda: self.lab.apply(template, **options)) as applied:
            green.pause(20)
            self.assertEqual("IN_PROGRESS", self.lab.resources()["wait"].status)
            yield
        (self.stack,) = applied

    def data(self):
        self.assertFalse(self.stack.failed, self.stack.record.reason)
        return json.loads(self.stack.outputs["data"])

    def refusal(self, template):
        error = self.assertRaises(TemplateError, self.lab.apply, template)
        self.assertEqual(({}, []), (self.lab.leaks(), list(self.lab.engine.views.each_stack())))
        return str(error)


class CountingTest(WaitCase):
    def test_fifty_simultaneous_signals_all_count(self):
        with self.applying(waiting(50)), contextlib.ExitStack() as senders:
            for n in range(50):
                senders.enter_context(meanwhile(lambda n=n: self.lab.signal("handle", {"data": n})))
        self.assertEqual(list(range(50)), sorted(self.data().values()))

    def test_a_repeated_id_counts_once(self):
        with self.applying(waiting(2)):
            for word in ("first", "second"):
                self.lab.signal("handle", {"id": 2, "data": word})
            green.pause(1)
            reason = self.lab.resources()["wait"].reason
            self.lab.signal("wait")
        self.assertEqual("waiting for 1 of 2 signals to handle; answered: 2", reason)
        self.assertEqual({"2": "second", "3": None}, self.data())

    def test_a_failure_fails_the_wait_at_once_and_not_the_next(self):
        began = now()
        with self.applying(waiting(5)):
            self.lab.signal("handle", {"status": "FAILURE", "reason": "no disk", "id": "web"})
        self.assertIn("wait: a signal to handle reported failure", self.stack.record.reason)
        failed = stored_resource(self.lab, WaitCondition, "wait")
        self.assertEqual("web: no disk", failed.failure_detail())
        self.assertLess(now() - began, 22)
        with self.applying(waiting()):
            self.lab.signal("handle")
        self.assertEqual([None], list(self.data().values()))

    def test_nothing_that_a_guest_sends_is_stored_in_clear(self):
        with self.applying(waiting(5)):
            self.lab.signal("handle", {"id": "hunter2-id", "data": "hunter2-data"})
            self.assertRaises(Refused, self.lab.signal, "handle", {"hunter2-field": 1})
            green.pause(1)
            self.lab.signal("handle", {"status": "FAILURE", "reason": "hunter2", "id": "hunter2"})
        self.assertTrue(self.stack.failed)
        self.assertNotIn(b"hunter2", stored_bytes(self.lab))

    def test_a_payload_that_is_no_signal_is_refused_with_the_reason(self):
        self.lab.apply({"resources": {"native": resource(NATIVE), "aws": resource(AWS)}})
        for path, details, cause in [
            ("native", ["SUCCESS"], "a JSON object"),
            ("native", {"status": "ok"}, "SUCCESS or FAILURE"),
            ("native", {"state": "SUCCESS"}, "no other fields than status"),
            ("aws", {"Status": "SUCCESS", "Data": 1}, "needs Reason, UniqueId"),
        ]:
            self.assertIn(cause, str(self.assertRaises(Refused, self.lab.signal, path, details)))
            self.assertFalse(self.lab.resources()[path].signal_data.get("signals"))

    def test_a_timeout_names_who_never_answered(self):
        script = resource("OS::Heat::SoftwareConfig", config=attr("handle", "curl_cli"))
        db = server()
        db["properties"] |= {"user_data": ref("script"), "user_data_format": "RAW"}
        later = {**server(), "depends_on": "wait"}
        later["properties"]["user_data"] = attr("wait", "data")
        with self.applying(waiting(2, timeout=30, web=server(), script=script, db=db, later=later)):
            self.lab.signal("handle", {"id": "web"})
        self.assertIn(
            "timed out after 30 s, waiting for 1 of 2 signals to handle from db; answered: web",
            self.stack.record.reason,
        )

    def test_a_late_signal_refreshes_metadata_and_outputs(self):
        reader = {"type": "OS::Heat::TestResource", "metadata": {"data": attr("wait", "data")}}
        template = waiting(reader=reader)
        with self.applying(template):
            self.lab.signal("handle", {"data": "early"})
        self.lab.signal("handle", {"data": "late"})
        both = '{"1": "early", "2": "late"}'
        self.assertEqual({"data": both}, self.lab.resources()["reader"].metadata)
        self.assertEqual({"data": both}, self.lab.engine.views.stack("test").outputs)
        self.assertEqual([], self.lab.plan(template).changes)

    def test_signals_outlast_abandon_and_adopt(self):
        with self.applying(waiting()):
            self.lab.signal("handle", {"data": "kept"})
        saved = []
        self.lab.engine.abandon("test", saved.append)
        elsewhere = self.enterContext(Lab(guests=False))
        elsewhere.engine.adopt("test", saved[0])
        elsewhere.signal("handle", {"data": "new"})
        self.stack = elsewhere.engine.views.stack("test")
        self.assertEqual({"1": "kept", "2": "new"}, self.data())

    def test_what_is_no_handle_is_refused(self):
        self.assertIn("not a wait handle", self.refusal(waiting(1, resource("OS::Heat::None"))))


class UpdateHandleTest(testtools.TestCase):
    def test_each_change_renews_it_and_a_rollback_brings_it_back(self):
        lab = self.enterContext(Lab())

        def handle_after(value, fail=False):
            other = resource("OS::Heat::TestResource", value=value, fail=fail)
            handle = resource("OS::Heat::UpdateWaitConditionHandle")
            lab.apply(waiting(1, handle, other={**other, "depends_on": "wait"}), rollback=True)
            return [lab.resources()[name].id for name in ("handle", "wait")]

        first = handle_after("a")
        self.assertEqual(first, handle_after("a"))
        second = handle_after("b")
        self.assertTrue(set(first).isdisjoint(second))
        self.assertEqual(second, handle_after("c", fail=True))


class NewServerTest(WaitCase):
    def setUp(self):
        super().setUp()
        with self.applying(self.template(1)):
            for name in ("db", "web"):
                self.lab.signal("handle", {"id": name, "data": "old"})

    def template(self, version, **more):
        return waiting(2, db=server(), web=server(version), **more)

    def test_the_plan_warns_that_nothing_will_wait_for_it(self):
        self.assertEqual([], self.lab.plan(self.template(1)).warnings)
        (warning,) = self.lab.plan(self.template(2)).warnings
        self.assertIn("nothing will wait for the new web", warning)
        self.assertFalse(self.lab.apply(self.template(2)).failed)

    def test_an_option_waits_for_it_alone_even_after_an_interruption(self):
        self.assertEqual([], self.lab.plan(self.template(2), wait_again=True).warnings)
        db = self.lab.resources()["db"].physical_id
        with self.applying(self.template(2), wait_again=True):
            self.lab.engine.cancel("test")
        with self.applying(self.template(2)):
            self.lab.signal("handle", {"id": "web", "data": "new"})
        self.assertEqual({"db": "old", "web": "new"}, self.data())
        self.assertEqual(db, self.lab.resources()["db"].physical_id)
        self.assertEqual([], self.lab.plan(self.template(2)).changes)

    def test_a_wait_that_is_restarted_with_the_server_waits_again_too(self):
        document = self.template(1)
        document["resources"]["wait"]["depends_on"] = "web"
        self.lab.apply(document)
        (warning,) = self.lab.plan(document, restart="web").warnings
        self.assertIn("nothing will wait for the new web", warning)
        with self.applying(document, restart="web", wait_again=True):
            self.lab.engine.cancel("test")
        with self.applying(document):
            self.lab.signal("handle", {"id": "web", "data": "new"})
        self.assertEqual({"db": "old", "web": "new"}, self.data())
        self.assertEqual([], self.lab.plan(document).changes)

    def test_the_old_servers_failure_is_not_held_against_it(self):
        self.lab.signal("handle", {"id": "web", "status": "FAILURE"})
        with self.applying(self.template(2), wait_again=True):
            self.lab.signal("handle", {"id": "web", "data": "new"})
        self.assertEqual({"db": "old", "web": "new"}, self.data())

    def test_a_rollback_to_the_old_server_waits_for_nobody(self):
        with self.applying(self.template(2), wait_again=True, rollback=True):
            self.lab.signal("handle", {"status": "FAILURE"})
        self.assertEqual("ROLLBACK_COMPLETE", self.stack.record.state)
        self.assertEqual([], self.lab.plan(self.template(1)).changes)


class NoServiceTest(WaitCase):
    served = False

    def put(self, content):
        handle = self.lab.resources()["handle"]
        url = f"{handle.data['mailbox_path']}?{handle.secret_data['mailbox_query']}"
        with requests.Session() as guest:
            guest.mount("http://", self.lab.simulator.transport())
            guest.put(url, content).raise_for_status()

    def test_a_default_handle_hears_through_swift(self):
        with self.applying(waiting(3)):
            for content in ("", "", "{oops"):
                self.put(content)
                green.pause(5)
            reason = self.lab.resources()["wait"].reason
            self.put('{"id": "x", "data": 5}')
        self.assertIn("answered: 1, 2; 1 did not count: it is not valid JSON", reason)
        self.assertEqual({"1": None, "2": None, "x": 5}, self.data())
        self.lab.delete()
        self.assertEqual({}, self.lab.leaks())

    def test_a_wait_outlasts_an_outage_of_swift(self):
        with self.applying(waiting()):
            self.put("")
            self.lab.simulator.inject("object-store", "GET", status=503, count=30)
        self.assertEqual({"1": None}, self.data())

    def test_an_aws_handle_is_a_url_in_swift(self):
        template = waiting(2, resource(AWS))
        template["outputs"]["url"] = {"value": ref("handle")}
        self.assertIn("at the same instant", self.lab.plan(template).warnings[0])
        with self.applying(template):
            for name in "ab":
                self.put(
                    json.dumps({"Status": "SUCCESS", "Reason": "", "Data": 1, "UniqueId": name})
                )
        self.assertEqual({"a": 1, "b": 1}, self.data())
        url = self.stack.outputs["url"]
        self.assertIn("temp_url_sig", url)
        self.assertNotIn("temp_url_sig", self.stack.secrets.mask(url))

    def test_a_wait_on_a_url_that_nothing_serves_is_refused_with_the_remedy(self):
        for transport in ("TOKEN_SIGNAL", "CFN_SIGNAL", "HEAT_SIGNAL", "ZAQAR_SIGNAL"):
            handle = resource(NATIVE, signal_transport=transport)
            said = self.refusal(waiting(1, handle, web=server()))
            self.assertRegex(said, "nothing serves.*TEMP_URL_SIGNAL.*--simulate")

    def test_a_token_that_swift_would_not_take_is_refused(self):
        user = resource("OS::Heat::Value", value=attr("handle", "token"))
        self.assertIn("use its curl_cli", self.refusal(waiting(user=user)))

    def test_a_retained_handle_keeps_its_container_without_a_marker(self):
        self.lab.apply({"resources": {"handle": {**resource(NATIVE), "deletion_policy": "Retain"}}})
        self.lab.delete()
        (name,) = self.lab.leaks()["containers"]
        self.assertEqual([], self.lab.cloud.objects.get(name)["markers"])
