"""Guests of the service, which have only what a template handed them."""

import json
from urllib.parse import urlencode, urlsplit
from xml.etree import ElementTree

from keystoneclient.contrib.ec2.utils import Ec2Signer

from heatlite.scheduler import PollingTaskGroup, TaskRunner, green
from tests.integration.api.base import ServiceTest, hot


def typed(kind, **properties):
    return {"type": kind if "::" in kind else f"OS::Heat::{kind}", "properties": properties}


def ref(name):
    return {"get_resource": name}


def server(transport="POLL_SERVER_CFN"):
    return typed(
        "OS::Nova::Server",
        image="cirros",
        flavor="m1.tiny",
        networks=[{"network": "private"}],
        user_data_format="SOFTWARE_CONFIG",
        software_config_transport=transport,
    )


def deployment(**properties):
    return typed(
        "SoftwareDeployment", **{"server": ref("server"), "config": ref("config"), **properties}
    )


def deploying(poll="POLL_SERVER_CFN", signal="CFN_SIGNAL", **properties):
    resources = {
        "server": server(poll),
        "config": typed("SoftwareConfig", config="true", outputs=[{"name": "result"}]),
        "deployment": deployment(signal_transport=signal, **properties),
    }
    return hot(resources, outputs={"result": {"value": {"get_attr": ["deployment", "result"]}}})


class GuestTest(ServiceTest):
    def until(self, condition):
        for _ in range(200):
            if found := condition():
                return found
            green.pause(0.5)
        return self.fail("it never happened")

    def together(self, function, arguments):
        TaskRunner(PollingTaskGroup.from_task_with_args(function, arguments))()

    def send(self, method, url, body=None, expect=200, token=""):
        return self.demo.request(method, url, body, expect, {"X-Auth-Token": token})

    def resource(self, stack, name):
        return self.demo.get(f"{stack}/resources/{name}")["resource"]

    def built(self, stack, name):
        self.until(
            lambda: (
                name in self.demo.resources(stack, "status=CREATE_COMPLETE&status=ADOPT_COMPLETE")
            )
        )
        return self.resource(stack, name)

    def agent_settings(self, stack, name="server"):
        """For the one collector that reaches the service."""
        self.built(stack, name)
        found = self.demo.get(f"{stack}/resources/{name}/metadata")["metadata"]["os-collect-config"]
        return found.get("cfn") or found["heat"]

    def log_in(self, given, prefix=""):
        names = ("auth_url", "user_id", "password", "project_id")
        blank = dict.fromkeys(self.simulator.cloud_config()["auth"])
        return self.client(**blank | {name: given[prefix + name] for name in names})

    def describe(self, settings, name="server", expect=200, **query):
        """As os-collect-config does. Gives the XML."""
        url = urlsplit(settings["metadata_url"])
        query = {
            "Action": "DescribeStackResource",
            "StackName": settings["stack_name"],
            "LogicalResourceId": name,
            "AWSAccessKeyId": settings["access_key_id"],
            "SignatureVersion": "2",
            **query,
        }
        request = {"params": query, "verb": "GET", "host": url.netloc, "path": url.path}
        query["Signature"] = Ec2Signer(settings["secret_access_key"]).generate(request)
        reply = self.send("GET", f"{url.geturl()}?{urlencode(query)}", expect=expect)
        return ElementTree.fromstring(reply.text)

    def poll(self, settings):
        if "metadata_url" in settings:
            return json.loads(self.describe(settings).findtext(".//Metadata"))
        path = "/stacks/{stack_id}/resources/{resource_name}/metadata".format_map(settings)
        return self.log_in(settings).get(path)["metadata"]

    def take(self, settings, action="CREATE", count=1):
        """The inputs of each deployment of that action, once there are that many."""

        def posted():
            found = self.poll(settings)["deployments"]
            found = [{one["name"]: one["value"] for one in each["inputs"]} for each in found]
            found = [one for one in found if one["deploy_action"] == action]
            return len(found) >= count and found

        return self.until(posted)

    def answer(self, given, expect=200, **outputs):
        """As heat-config-notify does."""
        body = {"deploy_status_code": 0, **outputs}
        if "deploy_signal_id" in given:
            return self.send(given["deploy_signal_verb"], given["deploy_signal_id"], body, expect)
        path = "/stacks/{deploy_stack_id}/resources/{deploy_resource_name}/signal".format_map(given)
        return self.log_in(given, "deploy_").request("POST", path, body, expect)
