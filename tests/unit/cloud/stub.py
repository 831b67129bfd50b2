"""A cloud that answers as a test tells it to, for replies and catalogs that no sound one gives."""

import io
import json
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import requests
import testtools
from keystoneauth1.identity import v3

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.credentials import Credentials
from heatlite.cloud.settings import CloudSettings
from heatlite.scheduler import FakeClock, PollingTaskGroup, TaskRunner, green

URL = "https://cloud.test"
PROJECT = "0123456789abcdef" * 2
LOGIN = {
    "username": "user",
    "password": "secret",
    "project_name": "demo",
    "user_domain_id": "default",
    "project_domain_id": "default",
}


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict


def service(kind, url, region="one", interface="public"):
    endpoint = {"id": url, "url": url, "region": region, "interface": interface}
    return {"id": kind, "name": kind, "type": kind, "endpoints": [endpoint]}


def versions(*offered):
    return 300, {"versions": [{"id": f"v{one[:1]}", "version": one} for one in offered]}


def together(*tasks):
    TaskRunner(PollingTaskGroup(tasks))()


class Stub(requests.adapters.BaseAdapter):
    """Gives the `replies` in turn, and then asks `answer`. A reply is `(status, body)`, perhaps
    with headers, or an exception to raise. A body of bytes comes with no request id."""

    def __init__(self, url=URL):
        super().__init__()
        self.catalog = [
            service("compute", f"{url}/nova/v2.1"),
            service("block-storage", f"{url}/cinder/v3/{PROJECT}"),
            service("network", f"{url}/neutron"),
        ]
        self.roots = {"/nova/": versions("", "2.100"), "/cinder/": versions("3.71")}
        self.replies, self.requests = [], []
        self.answer = lambda request: (200, {})
        self.logins, self.login_status, self.project = 0, 201, PROJECT
        self.token_expiry = "2999-01-01T00:00:00Z"

    def reply(self, method, url, headers):
        parts = urlsplit(url)
        if parts.path == "/v3/auth/tokens":
            return self._log_in()
        if parts.path in self.roots:
            return self.roots[parts.path]
        request = Request(method, parts.path, dict(parse_qsl(parts.query)), headers)
        self.requests.append(request)
        return self.replies.pop(0) if self.replies else self.answer(request)

    def send(self, request, **options):
        green.pause()
        reply = self.reply(request.method, request.url, request.headers)
        if isinstance(reply, Exception):
            raise reply
        response = requests.Response()
        response.status_code, body, *headers = reply
        response.url, response.request, response.reason = request.url, request, "Reason"
        if not isinstance(body, bytes):
            response.headers["X-Openstack-Request-Id"] = "req-stub"
        response.headers.update({"Content-Type": "application/json"}, **dict(*headers))
        response.raw = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
        return response

    def close(self):
        """It holds nothing."""

    def _log_in(self):
        self.logins += 1
        token = {
            "methods": ["password"],
            "expires_at": self.token_expiry,
            "project": {"id": self.project},
            "catalog": self.catalog,
        }
        return self.login_status, {"token": token}, {"X-Subject-Token": f"token{self.logins}"}


class StubTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.clock = self.enterContext(FakeClock())
        self.stub = Stub()
        self.cloud = self.connect()

    def connect(self, settings=None, **where):
        auth = v3.Password(f"{URL}/v3", **LOGIN)
        credentials = Credentials("stub", auth, transport=self.stub, **where)
        return Cloud(lambda: credentials, settings or CloudSettings())

    def paths(self):
        return [request.path for request in self.stub.requests]
