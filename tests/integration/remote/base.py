"""Runs commands against the whole service, both in this process and on one fake clock."""

import contextlib
import dataclasses
import io
import os
from urllib.parse import urlsplit

import falcon.testing
import mock
import requests
import urllib3
from requests.adapters import HTTPAdapter

from heatlite.cloud.credentials import simulated
from heatlite.scheduler import green
from tests.integration.api.base import URL
from tests.integration.api.test_projects import PeopleTest
from tests.integration.cli.base import CommandTest


class _Network(HTTPAdapter):
    """Leads to the test's service or to its cloud, and keeps the text of the service's replies."""

    def __init__(self, test):
        super().__init__()
        self._test = test

    def send(self, request, **options):
        test, url = self._test, urlsplit(request.url)
        if not request.url.startswith(URL):
            return test.simulator.transport().send(request, **options)
        if test.before_request(url.path.rpartition("/")[2]) is False:
            raise requests.ConnectionError("the network is down")
        reply = falcon.testing.simulate_request(
            lambda environ, start: test.app(environ, start),
            request.method,
            url.path,
            query_string=url.query,
            headers=request.headers,
            body=request.body,
        )
        test.replies.append(reply.text)
        raw = urllib3.HTTPResponse(
            io.BytesIO(reply.content), dict(reply.headers), reply.status_code, preload_content=False
        )
        return self.build_response(request, raw)


class RemoteTest(PeopleTest):
    """Commands run in a folder of their own, with `--remote` as the default.

    `--os-cloud NAME` logs in as that user of the simulator, or as a `colleague`.
    """

    write, template, heatlite = CommandTest.write, CommandTest.template, CommandTest.heatlite
    resources, physical_id = CommandTest.resources, CommandTest.physical_id

    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(self.folder))
        variables = {"HOME": str(self.folder / "home"), "OS_CLOUD": "demo", "COLUMNS": "100"}
        variables |= {"OS_DEFAULT__REMOTE": "true"}
        self.enterContext(mock.patch.dict(os.environ, variables, clear=True))
        self.enterContext(mock.patch("heatlite.cli.runtime.backend.load_credentials", self._login))
        self.replies = []

    def restart(self, configuration=""):
        """The service can reach itself through the catalog too."""
        with mock.patch.object(self.simulator, "transport", lambda: _Network(self)):
            super().restart(configuration)

    def before_request(self, route):
        """A test may act here, or return False to lose the request."""

    def _login(self, user):
        is_known = user in (None, "admin", "alt_demo")
        entry = self.simulator.cloud_config(user=(is_known and user) or "demo")
        if not is_known:
            entry["auth"] |= {"username": user, "password": "p"}
        return dataclasses.replace(simulated(entry, _Network(self)), name="of the service")

    def post(self, route, body, expect=200, client=None):
        return (client or self.demo).request("POST", f"/heatlite/{route}", body, expect).json

    def status(self, name="s"):
        return self.heatlite(f"show {name} -f json").json["stack_status"]

    def settle(self):
        green.pause(2)
        while len(self.service.dispatcher):
            green.pause(0.5)

    def volume_ids(self):
        return set(self.simulator.inventory().get("volumes", ()))
