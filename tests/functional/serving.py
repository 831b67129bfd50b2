"""Starts `heatlite serve` as an operator does: from a configuration file, on real sockets."""

import re

import requests
import testtools

from tests.functional.base import PATIENCE, REAL_CLOUD, FunctionalTest

LOOPBACK = "127.0.0.1"


@testtools.skipIf(REAL_CLOUD, "it needs the simulator's service user")
class ServingTest(FunctionalTest):
    runs_once = "it tests the service itself"

    def start_service(self, options=""):
        file = self.write("heatlite.conf", f"{self.service_options()}[api]\n{options}")
        return self.start("serve", "--config-file", file, "--port", 0)

    def serve(self, options=""):
        self.service = self.start_service(options)
        self.service.wait_for("is served")
        self.url, port = re.search(r"(https?://\S+:(\d+))\.", self.service.stderr).groups()
        self.address = LOOPBACK, int(port)
        self.stacks = f"/v1/{self.connection.current_project_id}/stacks"
        self.headers = {"X-Auth-Token": self.connection.auth_token}

    def ask(self, method, path, **options):
        url = self.url + path
        return requests.request(method, url, headers=self.headers, timeout=PATIENCE, **options)

    def new_stack(self, name):
        return {"stack_name": name, "template": {"heat_template_version": "2021-04-16"}}
