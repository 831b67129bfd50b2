"""What must hold for each entry of the table of routes, whichever is added later."""

import ast
import contextlib
import functools
import inspect
import json
import logging
import os
import re
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from heatlite.api.app import all_routes
from heatlite.api.guests import keys as guest_keys
from heatlite.api.inputs import definition as inputs
from heatlite.remote.methods import METHODS
from heatlite.scheduler import green
from tests.integration.api.base import URL, ServiceTest, hot, slow

#: Is in all that the owner stores.
PRIVATE = "only-for-demo"
TEMPLATE = hot(
    {
        "r": slow(value={"get_param": "p"}),
        "kid": {"type": "kid.yaml"},
        "handle": {"type": "AWS::CloudFormation::WaitConditionHandle"},
    },
    description=PRIVATE,
    parameters={"p": {"type": "string", "default": PRIVATE}},
    outputs={
        "o": {"value": {"get_attr": ["r", "output"]}},
        "url": {"value": {"get_resource": "handle"}},
    },
)
DEFINITION = {
    "template": TEMPLATE,
    "files": {"kid.yaml": json.dumps(hot({"r": slow()}))},
    "environment": {"parameters": {"p": PRIVATE}},
}
CONFIG = {"name": PRIVATE, "config": PRIVATE, "inputs": [{"name": "i"}], "outputs": [{"name": "o"}]}
SIGNAL = {"Status": "SUCCESS", "Reason": "why", "UniqueId": "1", "Data": "data"}
ODD_TEXTS = [
    *("", " ", ".", "..", "/", "%", "%00", "\0", "\r\nX: y", "'; --", "é", "\U0001f600", "\ud800"),
    *("-1", "0", "1", "9" * 30, "1e9", "true", "MAX", "x" * 300, "{", "[]", "a: b", "{0}", "²"),
]
ODD_VALUES = [None, True, False, 0, -1, 1.5, 2**70, 1e308, [], {}, [None], [[]], {"": {}}]
ODD_BODIES = [b"", b"{", b"\xff\xfe", b"NaN", b"[" * 5000, b"1e999", b"9" * 5000, b'{"a":1e999}']
#: The statuses, if not 404, of the routes for `--remote` when another project's stack is named.
REMOTE_ELSEWHERE = {
    **dict.fromkeys(("summaries", "plan", "save_plan", "apply", "adopt"), 200),
    **dict.fromkeys(("discover", "is_held_by_heat", "interrupt"), 200),
    **dict.fromkeys(("apply_saved", "import_from_heat"), 400),
}
#: Those whose sound request is refused for what its stack is, or is not, doing.
REMOTE_REFUSED = {
    "cancel": "nothing is running",
    "clear_hook": "is not paused",
    "import_from_heat": "imports from no Heat",
    "resume": "is not suspended",
}


class Owned:
    """What `client` owns, and a sound request about it for each route."""

    def __init__(self, client, keys):
        self._client, self._keys, self._count = client, keys, 0
        self.renew()

    def renew(self):
        client, self._count = self._client, self._count + 1
        self.url = client.create(name=f"own{self._count}", **DEFINITION)
        snapshot = client.request("POST", f"{self.url}/snapshots", {"name": PRIVATE}, 200).json
        client.wait(self.url, "SNAPSHOT_COMPLETE")
        self._exported = client.get(f"{self.url}/export")
        config = client.request("POST", "/software_configs", CONFIG, 200).json["software_config"]
        self._deployment = {"config_id": config["id"], "server_id": "s", "status_reason": PRIVATE}
        deployed = client.request("POST", "/software_deployments", self._deployment, 200).json
        self._records = {
            "configs": config["id"],
            "deployments": deployed["software_deployment"]["id"],
        }
        self._key_id = dict(parse_qsl(urlsplit(client.outputs(self.url)["url"]).query))[
            "AWSAccessKeyId"
        ]
        named = {"name": f"own{self._count}"}
        checking = client.request("POST", "/heatlite/check", named | {"requester": {}}, 200).json
        self._ticket = checking["progress"]["next"]["ticket"]
        client.wait(self.url, "CHECK_COMPLETE")
        same = named | {"request": {"definition": {"template": "", "files": {}}, "existing": True}}
        self._saved = client.request("POST", "/heatlite/save_plan", same, 200).json["result"][
            "file"
        ]
        self.fields = {
            "arn": f"arn:openstack:heat::{client.project}:stacks",
            "server": "s",
            "project": client.project,
            **dict(zip(("name", "id"), self.url.split("/")[-2:], strict=True)),
            "resource": "r",
            "key": "o",
            "snapshot": snapshot["id"],
            "event": client.get(f"{self.url}/resources/r/events")["events"][0]["id"],
            "type": "OS::Heat::Value",
            "version": "heat_template_version.pike",
        }

    def is_usable(self):
        stack, _, resources, snapshots, *records = self.look()
        return (
            re.fullmatch("(UPDATE|SNAPSHOT|CHECK)_COMPLETE", stack["stack"]["stack_status"])
            and len(resources["resources"]) == len(TEMPLATE["resources"])
            and self.fields["snapshot"] in str(snapshots)
            and not any("error" in record for record in records)
        )

    def look(self):
        paths = [self.url + part for part in ("", "/events", "/resources", "/snapshots")]
        paths += [f"/software_{kind}/{record}" for kind, record in self._records.items()]
        replies = [self._client.request("GET", path) for path in paths]
        assert all(reply.status_code < 500 for reply in replies)
        return [reply.json for reply in replies]

    def path(self, route, **given):
        fields = self.fields | {
            "record": self._records["configs" if "configs" in route.path else "deployments"],
            "resource": "handle" if route.rule is None else "r",
        }
        return re.sub(r"{(\w+)[^}]*}", lambda name: escaped((fields | given)[name[1]]), route.path)

    def signed(self, method, path, query):
        """As the guest of the handle would."""
        asked = {"Action": "DescribeStackResource", "LogicalResourceId": "handle"}
        query = asked | {"StackName": self.fields["id"], "AWSAccessKeyId": self._key_id} | query
        secret, host = self._keys.secret("cfn", self._key_id), urlsplit(URL).netloc
        with contextlib.suppress(UnicodeError):
            query["Signature"] = guest_keys.signature(secret, method, host, unquote(path), query)
        return query | guest_keys.SIGNATURE_SCHEME

    def bodies(self, route):
        if route.method in ("GET", "DELETE"):
            return [None]
        update = DEFINITION | {"parameters": {"p": "new"}, "tags": "a,b", "timeout_mins": 5}
        create = update | {"stack_name": "new"}
        adopt = {"stack_name": "adopted", "adopt_stack_data": self._exported}
        if is_signed(route):
            return [SIGNAL]
        if is_remote(route):
            return [self._remote_body(route.path.rpartition("/")[2])]
        return {
            "software_configs": [CONFIG],
            "software_deployments": [self._deployment],
            "{record}": [self._deployment | {"output_values": {"o": 1}}],
            "actions": [{action: None} for action in ("check", "suspend", "cancel_update")],
            "snapshots": [{"name": "another"}],
            "signal": [SIGNAL, {"unset_hook": "pre-create"}],
            "{resource}": [{"mark_unhealthy": True, "resource_status_reason": "why"}],
            "stacks": [create, adopt],
        }.get(route.path.rpartition("/")[2], [create, {"clear_parameters": ["p"]}])

    def _remote_body(self, route):
        """A value for each parameter of the method. One with a new name must be added here."""
        if route not in METHODS:
            ticket = {"ticket": self._ticket}
            return {"position": ticket | {"part": 0}} if route == "follow" else ticket
        files = DEFINITION["files"] | {"t": json.dumps(TEMPLATE), "e": "parameters: {}"}
        definition = {
            "template": "t",
            "files": files,
            "environments": ["e"],
            "parameters": {"p": 1},
        }
        values = {
            "name": "adopted" if route == "adopt" else self.fields["name"],
            "request": {"definition": definition, "moves": {}, "refresh": True},
            "options": {"timeout_minutes": 5, "rollback": True, "message": "why"},
            "requester": {"agrees_to_all": True, "agreed": [], "hidden_values": {}},
            "path": "handle" if route == "signal" else "r",
            "snapshot": "another" if route == "snapshot" else self.fields["snapshot"],
            "given": {"template": "", "files": {}},
            **{"file": self._saved, "file_name": "plan.json", "data": self._exported},
            **{"details": SIGNAL, "reason": "why", "message": "why", "hook": "pre-create"},
            **dict.fromkeys(("number", "revision", "after"), 1),
            **dict.fromkeys(("refresh", "wait_again", "dry_run", "rollback"), True),
            "url": None,
            "service": None,
            "match": None,
        }
        return {name: values[name] for name in METHODS[route].signature.parameters}


def is_remote(route):
    return route.method == "POST" and "/heatlite/" in route.path


def routes():
    return sorted(all_routes(), key=lambda route: (route.path, route.method))


def is_signed(route):
    return route.handler.__module__.endswith(".cfn")


def needs_token(route):
    return "{project}" in route.path


def escaped(text):
    return quote(text, safe="", errors="surrogatepass")


@functools.cache
def words_of(module):
    """The strings in its source, among which are all the keys and values that it looks for."""
    nodes = ast.walk(ast.parse(inspect.getsource(module)))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    return sorted(t for t in texts if isinstance(t, str) and re.fullmatch(r"[A-Za-z_.]{2,30}", t))


@st.composite
def damaged(draw, value, keys, values):
    """The value with one part replaced, removed or added."""
    if not isinstance(value, dict) or draw(st.integers(0, 9)) == 9:
        return draw(values)
    if not value or draw(st.integers(0, 3)) == 3:
        return value | {draw(keys): draw(values)}
    key = draw(st.sampled_from(list(value)))
    if draw(st.integers(0, 5)) == 5:
        return {other: item for other, item in value.items() if other != key}
    return value | {key: draw(damaged(value[key], keys, values))}


@st.composite
def malformed(draw, route, owned):
    """A URL and a body, which are mostly sound, so that they get past the first checks."""
    words = st.sampled_from(words_of(inspect.getmodule(route.handler)))
    texts = st.sampled_from(ODD_TEXTS) | words | st.text(max_size=5)
    keys = words | st.sampled_from(words_of(inputs)) | texts
    plain = st.sampled_from(ODD_VALUES) | texts
    values = plain | st.lists(plain, max_size=2) | st.dictionaries(keys, plain, max_size=2)
    body, fields, query = draw(st.sampled_from(owned.bodies(route))), {}, {}
    harms = ["path", "query", "query", "bytes", *(["body"] * 6 if body else [])]
    for harm in draw(st.lists(st.sampled_from(harms), min_size=1, max_size=2)):
        if harm == "path" and (names := re.findall(r"{(\w+)", route.path)):
            fields[draw(st.sampled_from(names))] = draw(texts)
        elif harm == "query":
            query = draw(st.dictionaries(words, texts, min_size=1, max_size=4))
        else:
            odd = st.sampled_from(ODD_BODIES)
            body = draw(odd if harm == "bytes" else damaged(body, keys, values))
    path, tail = owned.path(route, **fields), draw(st.sampled_from(["", "", "&%zz&="]))
    query = owned.signed(route.method, path, query) if is_signed(route) else query
    return f"{URL}{path}?{urlencode(query, errors='surrogatepass')}{tail}", body


class EveryRouteTest(ServiceTest):
    #: For each route, and three times as many for one with a body.
    examples = int(os.environ.get("HEATLITE_ROUTE_EXAMPLES", "4"))

    def setUp(self):
        super().setUp()
        # No URL in a body may be fetched.
        self.restart("[fetch]\nschemes =")
        self.owned = Owned(self.demo, self.service.keys)
        self.bugs = []
        handler = logging.Handler(logging.ERROR)
        handler.emit = lambda record: self.bugs.append(record.getMessage())
        logging.getLogger("heatlite").addHandler(handler)
        self.addCleanup(logging.getLogger("heatlite").removeHandler, handler)

    def test_malformed_requests_get_an_answer_in_heats_format_and_never_a_500(self):
        for route in routes():
            examples = self.examples * (1 if route.method in ("GET", "DELETE") else 3)
            if route.handler.__module__.endswith(".redirects"):
                # They all have one handler.
                examples = 2

            @settings(
                derandomize=True,
                database=None,
                deadline=None,
                max_examples=examples,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(st.just(route), st.data())
            def check(route, data):
                self.send(route, *data.draw(malformed(route, self.owned)))

            check()

    def send(self, route, url, body):
        reply = self.demo.request(route.method, url, body)
        told = f"{route.method} {url} {body!a:.2000}: {reply.text[:500]} {self.bugs}"
        self.assertLess(reply.status_code, 500, told)
        if reply.status_code >= 400 and needs_token(route):
            self.assertEqual({"code", "title", "explanation", "error"}, set(reply.json), told)
            self.assertTrue(reply.json["error"]["type"] and reply.json["error"]["message"], told)
        elif route.method != "GET" and reply.status_code < 300:
            self.tidy(reply)
        self.assertEqual([], self.bugs, told)
        return reply

    def tidy(self, reply):
        """What was accepted must be readable too, and must not get in the next request's way."""
        green.pause(2)
        url = reply.headers.get("Location", self.owned.url)
        for part in ("", "/template", "/environment", "/export"):
            self.assertLess(self.demo.request("GET", url + part).status_code, 500, self.bugs)
        if url == self.owned.url and self.owned.is_usable():
            return
        self.demo.request("DELETE", url)
        green.pause(2)
        if url == self.owned.url:
            self.owned.renew()

    def test_a_member_of_another_project_learns_and_changes_nothing(self):
        other = self.client("alt_demo")
        nested = urlsplit(self.demo.resources(self.owned.url)["kid"]["links"][-1]["href"])
        name, child_id = nested.path.split("/")[-2:]
        theirs = other.create(hot({"r": slow()}), "theirs").split("/")[-1]
        before = self.owned.look()
        # After this one they have had a stack of that name, with a history of its own.
        for route in sorted(routes(), key=lambda route: route.path.endswith("/apply")):
            # The first is the owner's own body, which would tell the other nothing new.
            body = json.loads(json.dumps(self.owned.bodies(route)[0]).replace(PRIVATE, "x"))

            def status(route=route, body=body, **fields):
                reply = other.request(route.method, URL + self.owned.path(route, **fields), body)
                self.assertNotIn(PRIVATE, reply.text, route)
                return reply.status_code

            if not needs_token(route):
                self.assertEqual(is_signed(route), status() >= 400, route)
                continue
            self.assertEqual(403, status(), route)
            own = {"project": other.project}
            if is_remote(route):
                # The name is free in their project, so some make or plan a stack of their own.
                expected = REMOTE_ELSEWHERE.get(route.path.rpartition("/")[2], 404)
                self.assertEqual(expected, status(**own), route)
                for url in (s["links"][0]["href"] for s in other.get("/stacks")["stacks"]):
                    if not url.endswith(theirs):
                        other.delete(url)
                continue
            if "{record}" in route.path or ("software_deployments" in route.path and body):
                self.assertEqual(404, status(**own), route)
            if "{name}" not in route.path:
                self.assertLess(status(**own), 500, route)
                continue
            for stack in ({}, {"name": self.owned.fields["id"]}, {"name": name, "id": child_id}):
                self.assertEqual(404, status(**own, **stack), route)
            if "{snapshot}" in route.path or "{event}" in route.path:
                self.assertEqual(404, status(**own, name="theirs", id=theirs), route)
        for query in (
            f"id={self.owned.fields['id']}",
            f"tenant={self.demo.project}&show_nested=true",
        ):
            self.assertEqual([], other.get(f"/stacks?{query}")["stacks"])
        other.get("/stacks?global_tenant=true", 403)
        self.assertEqual(before, self.owned.look())

    def test_a_number_that_json_cannot_give_back_is_refused(self):
        for number in (b"1e999", b"NaN"):
            self.demo.request("POST", "/software_configs", b'{"config": %s}' % number, 400)

    def test_no_route_of_a_project_answers_without_a_token(self):
        for route in filter(needs_token, routes()):
            url, body = URL + self.owned.path(route), self.owned.bodies(route)[0]
            self.demo.request(route.method, url, body, 401, {"X-Auth-Token": "wrong"})

    def test_the_requests_that_get_damaged_are_sound(self):
        """Or else the other tests would pass on a first check alone."""
        for route in filter(is_remote, routes()):
            self.owned.renew()
            reply = self.demo.request(
                "POST", URL + self.owned.path(route), *self.owned.bodies(route)
            )
            if cause := REMOTE_REFUSED.get(route.path.rpartition("/")[2]):
                self.assertIn(cause, reply.text)
            else:
                self.assertEqual(200, reply.status_code, f"{route}: {reply.text}")
        self.owned.renew()
        for route in routes():
            if "{name}" in route.path or "{record}" in route.path or is_signed(route):
                path = self.owned.path(route)
                query = urlencode(self.owned.signed(route.method, path, {})) * is_signed(route)
                reply = self.send(route, f"{URL}{path}?{query}", self.owned.bodies(route)[0])
                # A config that is deployed cannot be deleted.
                if (route.method, "configs" in path) != ("DELETE", True):
                    self.assertLess(reply.status_code, 400, f"{route}: {reply.text}")
