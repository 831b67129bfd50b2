"""Properties that Heat accepts and ignores. Refusing them would break templates that it runs."""

import testtools

from heatlite.engine import find_faults
from heatlite.plugin.registry import Registry
from heatlite.template.definition import Definition
from heatlite.template.limits import Limits

_IDLE = (
    ("AWS::IAM::User", "Path", "/"),
    ("AWS::IAM::User", "Groups", "[staff]"),
    ("AWS::IAM::User", "LoginProfile", "{Password: open-sesame}"),
    ("AWS::CloudWatch::Alarm", "Namespace", "system/linux"),
    ("AWS::CloudWatch::Alarm", "Units", "Percent"),
    ("AWS::EC2::SecurityGroup", "VpcId", "private"),
    ("AWS::EC2::EIP", "Domain", "vpc"),
    ("OS::Neutron::QoSDscpMarkingRule", "tenant_id", "demo"),
    ("OS::Octavia::Listener", "tenant_id", "demo"),
    ("OS::Octavia::HealthMonitor", "tenant_id", "demo"),
)
_TEMPLATE = """\
heat_template_version: 2021-04-16
resources:
  subject:
    type: {}
    properties:
      {}: {}
"""


class IdlePropertiesTest(testtools.TestCase):
    def test_validation_warns_of_each_at_its_line(self):
        registry = Registry()
        for type_name, name, value in _IDLE:
            definition = Definition("t.yaml", {"t.yaml": _TEMPLATE.format(type_name, name, value)})
            faults = "\n".join(map(str, find_faults(definition, registry, Limits())))
            self.assertRegex(faults, f"t.yaml:6: warning: .*'{name}'.*has no effect")
