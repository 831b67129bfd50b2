import json

import testtools

from heatlite.testing import Lab
from tests.lives.case import attr, ref, resource


class DeployedServerTest(testtools.TestCase):
    def test_a_deployment_reaches_the_object_that_the_agent_is_told_to_poll(self):
        lab = self.enterContext(Lab())
        resources = {
            "machine": resource(
                "OS::Heat::DeployedServer",
                software_config_transport="POLL_TEMP_URL",
                deployment_swift_data={"container": "feeds", "object": "rack-1"},
            ),
            "config": resource("OS::Heat::SoftwareConfig", config="uptime"),
            "run": resource(
                "OS::Heat::SoftwareDeployment", server=ref("machine"), config=ref("config")
            ),
        }
        url = attr("machine", "os_collect_config", "request", "metadata_url")
        stack = lab.apply({"resources": resources, "outputs": {"url": {"value": url}}})
        self.assertFalse(stack.failed, stack.record.reason)
        self.assertIn("/feeds/rack-1?", stack.outputs["url"])
        document = json.loads(lab.cloud.objects.read("feeds", "rack-1")[0])
        self.assertEqual(["uptime"], [one["config"] for one in document["deployments"]])
        self.assertFalse(lab.delete().failed)
        self.assertEqual({}, lab.leaks())
