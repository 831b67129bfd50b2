"""Every built-in type against the schema that Heat declares for it."""

import json
from importlib.metadata import distribution

import testtools

from heatlite.template.aliases import real_name
from tests.shared import shared

_IN_PLACE = "a group is never replaced, so that only the members that differ are touched"
_KEEPS_SERVER = "the cloud can make the change without a new server"
_CREATE_ONLY = "Neutron cannot change it, so an update under Heat fails"
_KEEPS_OBJECTS = "Swift can make the change in place, and a replacement would lose the objects"
_SAME_DOMAIN = "Keystone moves nothing to another domain"
_NESTED = "its nested stack changes only what differs"
_MEMBER = "a misspelt key is refused, not ignored"
_NO_PORT = "Trove takes no port, which leaves only a network"
_RETIRED = "Heat has retired the type, which now does nothing there"
_MANDATORY = "Octavia requires it, so a create under Heat fails without it"
_NO_SHA1 = "Neutron has dropped sha1, so a policy without a hash gets sha256"
#: What differs from Heat on purpose, as "type: where: what", and why.
DEPARTURES = {
    "AWS::EC2::NetworkInterface: properties.Description: update": "Neutron changes it in place",
    "OS::Octavia::AvailabilityZone: properties.name: update": "it is the id, which cannot change",
    "OS::Octavia::AvailabilityZoneProfile: properties.provider_name: required": _MANDATORY,
    "OS::Octavia::FlavorProfile: properties.provider_name: required": _MANDATORY,
    "OS::Octavia::Pool: attributes.listeners: type": "it is a list, under Heat too",
    "AWS::S3::Bucket: properties.AccessControl: update": _KEEPS_OBJECTS,
    "AWS::S3::Bucket: properties.Tags: update": _KEEPS_OBJECTS,
    "AWS::S3::Bucket: properties.WebsiteConfiguration: update": _KEEPS_OBJECTS,
    "OS::Swift::Container: properties.PurgeOnDelete: update": _KEEPS_OBJECTS,
    "OS::Swift::Container: properties.X-Account-Meta: update": _KEEPS_OBJECTS,
    "OS::Swift::Container: properties.X-Container-Meta: update": _KEEPS_OBJECTS,
    "OS::Swift::Container: properties.X-Container-Read: update": _KEEPS_OBJECTS,
    "OS::Swift::Container: properties.X-Container-Write: update": _KEEPS_OBJECTS,
    "OS::Keystone::Group: properties.domain: update": _SAME_DOMAIN,
    "OS::Keystone::Project: properties.domain: update": _SAME_DOMAIN,
    "OS::Keystone::User: properties.domain: update": _SAME_DOMAIN,
    "AWS::EC2::Instance: properties.ImageId: update": _KEEPS_SERVER,
    "AWS::EC2::Instance: properties.SecurityGroupIds: update": _KEEPS_SERVER,
    "AWS::EC2::Instance: properties.SecurityGroups: update": _KEEPS_SERVER,
    "AWS::EC2::Instance: properties.Volumes: update": _KEEPS_SERVER,
    "OS::Manila::Share: properties.size: update": "it grows in place, and so keeps its data",
    "OS::Nova::Server: properties.security_groups: update": _KEEPS_SERVER,
    "OS::Neutron::FloatingIP: properties.dns_domain: update": _CREATE_ONLY,
    "OS::Neutron::FloatingIP: properties.dns_name: update": _CREATE_ONLY,
    "OS::Neutron::NetworkGateway: properties.connections: default": "Heat's is a map, for a list",
    "OS::Neutron::NetworkGateway: properties.devices: update": "Heat too makes a new gateway",
    "OS::Neutron::IKEPolicy: properties.auth_algorithm: default": _NO_SHA1,
    "OS::Neutron::IPsecPolicy: properties.auth_algorithm: default": _NO_SHA1,
    "AWS::AutoScaling::AutoScalingGroup: properties.AvailabilityZones: update": _IN_PLACE,
    "AWS::AutoScaling::AutoScalingGroup: properties.InstanceId: update": _IN_PLACE,
    "AWS::AutoScaling::AutoScalingGroup: properties.LoadBalancerNames: update": _IN_PLACE,
    "AWS::AutoScaling::AutoScalingGroup: properties.Tags: update": _IN_PLACE,
    "AWS::AutoScaling::AutoScalingGroup: properties.VPCZoneIdentifier: update": _IN_PLACE,
    "AWS::ElasticLoadBalancing::LoadBalancer: properties.AvailabilityZones: update": _NESTED,
    "AWS::ElasticLoadBalancing::LoadBalancer: properties.HealthCheck: update": _NESTED,
    "AWS::ElasticLoadBalancing::LoadBalancer: properties.Listeners: update": _NESTED,
    "AWS::ElasticLoadBalancing::LoadBalancer: properties.Subnets: update": _NESTED,
    "OS::Heat::AutoScalingGroup: properties.resource.deletion_policy: extra": _MEMBER,
    "OS::Heat::AutoScalingGroup: properties.resource.update_policy: extra": _MEMBER,
    "OS::Heat::AutoScalingGroup: properties.resource.metadata: extra": _MEMBER,
    "OS::Heat::AutoScalingGroup: properties.resource.properties: extra": _MEMBER,
    "OS::Heat::AutoScalingGroup: properties.resource.type: extra": _MEMBER,
    "OS::Heat::HARestarter: attributes.AlarmUrl: extra": _RETIRED,
    "OS::Heat::HARestarter: properties.InstanceId: extra": _RETIRED,
    "OS::Heat::InstanceGroup: properties.AvailabilityZones: update": _IN_PLACE,
    "OS::Heat::InstanceGroup: properties.LoadBalancerNames: update": _IN_PLACE,
    "OS::Heat::InstanceGroup: properties.Tags: update": _IN_PLACE,
    "OS::Heat::ResourceChain: properties.concurrent: update": _IN_PLACE,
    "OS::Heat::ResourceChain: properties.resource_properties: update": _IN_PLACE,
    "OS::Heat::ResourceGroup: properties.index_var: update": _IN_PLACE,
    "OS::Trove::Cluster: properties.instances.*.networks.*.network: required": _NO_PORT,
    "OS::Trove::Instance: properties.networks.*.network: required": _NO_PORT,
}


def differences(kind, facts):
    yield from _of_map("properties", kind.Properties.declared(), facts["properties"], top=True)
    yield from _of_map("policy", kind.UpdatePolicy.declared(), facts.get("update_policy") or {})
    ours, theirs = kind.attributes(), facts["attributes"]
    for name in ours.keys() | theirs.keys():
        if name not in ours or name not in theirs:
            yield f"attributes.{name}: {'missing' if name in theirs else 'extra'}"
        elif theirs[name]["type"] not in (None, ours[name].kind):
            yield f"attributes.{name}: type"


def _of_map(path, ours, theirs, top=False):
    for name in ours.keys() | theirs.keys():
        if name not in ours or name not in theirs:
            yield f"{path}.{name}: {'missing' if name in theirs else 'extra'}"
        elif not ours[name].unsupported:
            yield from _of_property(f"{path}.{name}", ours[name], theirs[name], top)


def _of_property(path, ours, theirs, top=False):
    pairs = {
        "type": (ours.kind, theirs["type"]),
        "required": (ours.required, theirs["required"]),
        "default": (ours.default, _default(theirs)),
    }
    if top:
        pairs["update"] = (ours.update, theirs["update_allowed"])
        pairs["immutable"] = (ours.immutable, theirs["immutable"])
    yield from (f"{path}: {what}" for what, (one, other) in pairs.items() if one != other)
    inner = theirs.get("schema") or {}
    if "*" not in inner:
        yield from _of_map(path, ours.schema.declared() if ours.schema else {}, inner)
    elif ours.items is None:
        yield f"{path}.*: missing"
    else:
        yield from _of_property(f"{path}.*", ours.items, inner["*"])


def _default(theirs):
    """Heat spells some booleans as text."""
    default = theirs.get("default")
    is_text = theirs["type"] == "boolean" and isinstance(default, str)
    return json.loads(default.lower()) if is_text else default


class SchemaTest(testtools.TestCase):
    def test_heats_aliases_lead_to_the_same_types(self):
        heat = json.loads(shared("conformance", "resource-types.json").read_text())
        theirs = {
            name.replace("*", "::Net"): facts["alias_of"].replace("*", "::Net")
            for name, facts in heat.items()
            if "alias_of" in facts
        }
        self.assertIn("OS::Quantum::Net", theirs)
        self.assertEqual(theirs, {name: real_name(name) for name in theirs})

    def test_types_differ_from_heats_only_as_listed(self):
        heat = json.loads(shared("conformance", "resource-types.json").read_text())
        found = set()
        for entry in distribution("heatlite").entry_points.select(group="heatlite.resources"):
            found |= {f"{entry.name}: {one}" for one in differences(entry.load(), heat[entry.name])}
        self.assertEqual([], sorted(found - DEPARTURES.keys()), "not listed")
        self.assertEqual([], sorted(DEPARTURES.keys() - found), "no longer differs")
