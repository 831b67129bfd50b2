"""What is too large or too slow fails its own request, and holds up nobody else's."""

import json

from heatlite.scheduler import PollingTaskGroup, TaskRunner, green, sharing
from tests.integration.api.base import ServiceTest, hot, slow

SLOW_YAQL = "range(200).select(range(200).select(range(200).sum()).sum()).sum()"


def value(expression):
    return {"type": "OS::Heat::Value", "properties": {"value": expression}}


def yaql(expression):
    return hot({"v": value({"yaql": {"expression": expression}})})


def backtracking():
    pattern = {"default": "a" * 60 + "!", "constraints": [{"allowed_pattern": "(a+)+$"}]}
    return hot(parameters={"p": {"type": "string", **pattern}})


class LimitTest(ServiceTest):
    def test_each_bound_fails_its_request_while_another_stack_is_built(self):
        self.restart("[limits]\nmax_expression_seconds = 0.05")
        running = self.demo.begin(hot({"r": slow(50)}))
        aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
        for option, template in {
            "max_template_size": "#" * (4 * 2**20 + 1),
            "max_request_size": "#" * 16 * 2**20,
            "max_alias_size": f"a0: &a0 x\n{aliases}",
            "max_expression_seconds": yaql(SLOW_YAQL),
        }.items():
            body = {"stack_name": "big", "template": template}
            reply = self.demo.request("POST", "/stacks", body)
            self.assertIn(reply.status_code, (400, 413))
            self.assertIn(option, reply.text)
        self.demo.get("/stacks/big", 404)
        self.demo.wait(running, "CREATE_COMPLETE")


class SharingTest(ServiceTest):
    """Turns are counted, and nothing is timed."""

    def setUp(self):
        super().setUp()
        self.other = self.client("alt_demo")
        self.own = self.other.create(yaql("1 + 1"))
        self.enterContext(sharing.enabled())

    def turns_during(self, template, status):
        """How often another project is answered before the template is."""
        replies, turns = [], 0
        body = json.dumps({"template": template}).encode()
        green.spawn(lambda: replies.append(self.demo.request("POST", "/validate", body)))
        green.pause()
        while not replies:
            self.assertEqual("CREATE_COMPLETE", self.other.status(self.own))
            turns += 1
            green.pause()
        self.assertEqual(status, replies[0].status_code, replies[0].text)
        return turns

    def test_slow_yaql(self):
        self.assertGreater(self.turns_during(yaql(SLOW_YAQL), 400), 3)

    def test_a_slow_pattern(self):
        self.assertGreater(self.turns_during(backtracking(), 400), 3)

    def test_a_large_template(self):
        resources = {f"r{n}": value({"list_join": ["", ["x", str(n)]]}) for n in range(3000)}
        self.assertGreater(self.turns_during(hot(resources), 200), 3)

    def test_a_project_gets_no_more_turns_by_sending_more_requests(self):
        def validate(client):
            client.request("POST", "/validate", {"template": yaql(SLOW_YAQL)}, 400)
            answered.append(client)

        answered = []
        self.restart("[limits]\nmax_expression_seconds = 0.15")
        for client in [self.demo] * 5 + [self.other]:
            green.spawn(validate, client)
        while len(answered) < 6:
            green.pause()
        self.assertIs(self.other, answered[0])

    def test_a_project_gets_no_more_turns_by_starting_more_operations(self):
        def create(client, name):
            body = {"stack_name": name, "template": yaql(SLOW_YAQL)}
            client.request("POST", "/stacks", body, 400)
            answered.append(client)

        answered = []
        self.restart("[limits]\nmax_expression_seconds = 0.3")
        for number in range(5):
            green.spawn(create, self.demo, f"s{number}")
        while len(self.service.dispatcher) + len(answered) < 5:
            green.pause()
        create(self.other, "last")
        while len(answered) < 6:
            green.pause()
        self.assertIs(self.other, answered[0])

    def test_expressions_that_take_turns_each_get_their_own_answer(self):
        def build(number):
            sums = f"range(20).select(range(100).select($ * {number}).sum()).sum()"
            template = hot(outputs={"o": {"value": {"yaql": {"expression": sums}}}})
            outputs[number] = self.demo.outputs(self.demo.create(template, f"s{number}"))["o"]

        outputs = {}
        self.restart("[limits]\nmax_expression_seconds = 20")
        TaskRunner(PollingTaskGroup.from_task_with_args(build, range(3)))()
        self.assertEqual({number: 99_000 * number for number in range(3)}, outputs)
