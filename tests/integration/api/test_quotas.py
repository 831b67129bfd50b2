"""Each project's limits, which refuse quickly and leave other projects alone."""

import io
import json

import mock

from heatlite.scheduler import green
from tests.integration.api.base import hot, slow
from tests.integration.api.guest_base import GuestTest, typed
from tests.integration.api.test_signals import scaling
from tests.integration.remote.test_consent import applying

TAKES_JSON = hot(parameters={"p": {"type": "json"}})


class QuotaTest(GuestTest):
    def refused(self, method, path, body, option, status=413):
        self.assertIn(
            option, self.demo.request(method, path, body, status).json["error"]["message"]
        )

    def test_too_many_values_are_refused_unparsed_on_any_route(self):
        body = json.dumps({"template": TAKES_JSON, "parameters": {"p": [{}] * 300_000}}).encode()
        for path in ("/stacks", "/validate", "/software_configs"):
            with mock.patch("heatlite.api.http.call.json.loads", wraps=json.loads) as loads:
                self.refused("POST", path, body, "max_request_values")
            self.assertLess(max(len(call.args[0]) for call in loads.call_args_list), 10**5)

    def test_what_only_looks_like_values_is_not_counted(self):
        self.restart("[api]\nmax_request_values = 20")
        body = {"name": "\\", "config": '"{[,\\"' * 100}
        self.demo.request("POST", "/software_configs", body, 200)
        self.refused("POST", "/software_configs", body | {"x": ["\\"] * 20}, "max_request_values")

    def test_values_in_the_text_of_a_parameter_are_limited_too(self):
        for kind in ("json", "comma_delimited_list"):
            template, text = hot(parameters={"p": {"type": kind}}), f"[{'1,' * 400_000}1]"
            body = {"stack_name": "s", "template": template, "parameters": {"p": text}}
            self.refused("POST", "/stacks", body, "max_file_values", 400)

    def test_stored_bytes_count_files_rows_and_configs_and_deleting_frees_them(self):
        config, other = {"config": "c" * 300_000}, self.client("alt_demo")
        filed = self.demo.create(hot(), "filed", files={"unused": "f" * 300_000})
        made = {"str_replace": {"template": "x" * 300, "params": {"x": "v" * 1000}}}
        self.demo.create(hot({"r": typed("TestResource", value=made)}), "made")
        used = self.service.store.usage.stored_bytes(self.demo.project)
        self.assertGreater(used, 600_000)
        self.restart(f"[api]\nmax_bytes_per_project = {used + 450_000}")
        self.demo.request("POST", "/software_configs", config, 200)
        self.refused("POST", "/software_configs", config, "max_bytes_per_project")
        large = {"template": hot(), "files": {"new": "n" * 300_000}}
        self.refused("POST", "/stacks", large | {"stack_name": "s"}, "max_bytes_per_project")
        self.refused("PUT", filed, large, "max_bytes_per_project")
        other.request("POST", "/software_configs", config, 200)
        self.demo.delete(filed)
        self.demo.request("POST", "/software_configs", config, 200)

    def test_a_project_past_its_bytes_can_still_read_and_delete(self):
        url = self.demo.create(hot({"r": slow()}))
        self.restart("[api]\nmax_bytes_per_project = 1")
        self.refused("PATCH", url, {}, "max_bytes_per_project")
        self.demo.delete(url)

    def test_operations_at_once_count_those_that_wait_and_not_deletes(self):
        self.restart("[api]\nmax_operations_per_project = 2\nmax_operations_per_engine = 1")
        first, second = (self.demo.begin(hot({"r": slow(60)}), name) for name in "ab")
        third = {"stack_name": "c", "template": hot()}
        self.refused("POST", "/stacks", third, "max_operations_per_project", 429)
        self.client("alt_demo").begin(hot())
        self.demo.request("DELETE", second, expect=204)
        self.demo.wait(first, "CREATE_COMPLETE")
        self.demo.request("POST", "/stacks", third, 201)

    def test_requests_that_arrive_together_do_not_overshoot(self):
        for option, status in (("stacks", 413), ("operations", 429)):
            self.restart(f"[api]\nmax_{option}_per_project = 3")
            client, statuses = self.client("demo" if status == 413 else "alt_demo"), []

            def create(number, client=client, statuses=statuses):
                body = {"stack_name": f"s{number}", "template": hot({"r": slow(60)})}
                statuses.append(client.request("POST", "/stacks", body).status_code)

            self.together(create, range(8))
            self.assertEqual([201] * 3 + [status] * 5, sorted(statuses))

    def test_nor_do_they_overshoot_the_stored_bytes(self):
        self.restart("[api]\nmax_bytes_per_project = 350000")
        statuses = []

        def store(number):
            text = str(number) * 100_000
            stack = {"stack_name": f"s{number}", "template": hot(), "files": {"unused": text}}
            sent = ("/stacks", stack) if number % 2 else ("/software_configs", {"config": text})
            statuses.append(self.demo.request("POST", *sent).status_code)

        self.together(store, range(8))
        self.assertEqual(5, statuses.count(413))

    def test_requests_take_turns_and_too_many_are_refused(self):
        url = self.demo.create(hot())
        self.restart("[api]\nmax_requests_per_project = 20")
        other, statuses, reading, sent = self.client("alt_demo"), [], [], green.event()

        class SlowBody(io.BytesIO):
            def read(self, size):
                reading.append(self)
                sent.wait()
                return super().read(size)

        def send(stays=True):
            slowly = {"wsgi.input": SlowBody(b"{}"), "heatlite.is_awaited": lambda: stays}
            reply = self.demo.request("POST", "/software_configs", {}, extras=slowly)
            statuses.append(reply.status_code)

        self.demo.get(url)
        for _ in range(19):
            green.spawn(send)
        green.pause(1)
        self.assertEqual(16, len(reading))
        self.demo.get(url)
        green.spawn(send, False)
        green.pause(1)
        self.refused("GET", url, None, "max_requests_per_project", 429)
        other.create(hot())
        self.demo.request("DELETE", url, expect=204)
        sent.send()
        self.until(lambda: sorted(statuses) == [200] * 19 + [408])

    def test_slow_plans_hold_up_no_read_signal_or_cancel(self):
        scaled, busy = self.demo.create(scaling()), self.demo.begin(hot({"r": slow(600)}), "busy")
        call = applying({"r": slow(600)})
        position = self.demo.request("POST", "/heatlite/apply", call, 200).json["progress"]["next"]
        self.simulator.inject("network", "GET", latency=30)
        template, planned = hot({"port": typed("OS::Neutron::Port", network="private")}), []

        def plan():
            body = {"stack_name": "planned", "template": template}
            planned.append(self.demo.request("POST", "/stacks/preview", body))

        for _ in range(16):
            green.spawn(plan)
        green.pause(1)
        for path, body in {
            "/heatlite/show": {"name": "s"},
            "/heatlite/follow": {"position": position},
            "/heatlite/interrupt": {"ticket": position["ticket"]},
            f"{scaled}/resources/up/signal": None,
            f"{busy}/actions": {"cancel_without_rollback": None},
        }.items():
            self.demo.request("POST", path, body, 200)
            self.assertEqual([], planned, path)
        green.pause(300)
        self.assertEqual(16, len(planned))

    def test_small_fields_that_would_grow_large_are_refused(self):
        lists = [{"name": "a", "type": "CommaDelimitedList", "default": "," * 300_000}] * 2
        self.refused("POST", "/software_configs", {"inputs": lists}, "max_request_values")
        long, call = "a." * 6000, applying({})
        self.refused("POST", "/heatlite/resource", {"name": "s", "path": long}, "10000")
        self.refused("POST", "/heatlite/apply", call | {"options": {"message": long}}, "10000")
        call["request"]["targets"] = [long]
        self.refused("POST", "/heatlite/apply", call, "10000")

    def test_parameters_and_the_names_of_files_are_no_way_round_the_size_of_a_file(self):
        self.restart("[limits]\nmax_template_size = 1000")
        body = {"stack_name": "s", "template": TAKES_JSON, "parameters": {"p": ["x" * 1000]}}
        self.refused("POST", "/stacks", body, "max_template_size")
        named = {"stack_name": "s", "template": hot(), "files": {"n" * 5000: ""}}
        self.refused("POST", "/stacks", named, "4096", 400)

    def test_the_configs_of_one_server_must_fit_a_response(self):
        made = self.demo.request("POST", "/software_configs", {"config": "c" * 10**7}, 200).json
        deployment = {"config_id": made["software_config"]["id"], "server_id": "s"}
        for _ in range(7):
            self.demo.request("POST", "/software_deployments", deployment, 200)
        self.refused("GET", "/software_deployments/metadata/s", None, "delete some", 400)
