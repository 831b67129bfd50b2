"""The fields that declared types send, against the simulator's rows and openstacksdk's classes.

The simulator refuses a wrong field only if a test sends it, and Keystone and Glance take any.
"""

import pkgutil
import re

import testtools

from heatlite.plugin import RestResource, prop
from heatlite.plugin.registry import Registry
from heatlite.simulator import COLLECTIONS
from tests.unit.simulator.test_rows import SDK_CLASSES, needs_recent_sdk

TYPES = Registry().types
#: By service: the properties that are not sent as a field of the object itself.
NO_FIELDS = {
    # Its entries become fields.
    "network": {"value_specs"},
    # They have calls of their own, or go beside the volume in the body.
    "block-storage": {"read_only", "projects", "scheduler_hints"},
    "image": {"active", "members", "extra_properties"},
    "compute": {"tenants"},
    # An instance builds its body itself, with other names for these.
    "database": {
        "datastore_type",
        "datastore_version",
        "networks",
        "replica_count",
        "restore_point",
    },
    "shared-file-system": {"access_rules", "security_services"},
    # An order sends them inside its `meta`.
    "key-manager": {
        "algorithm",
        "bit_length",
        "expiration",
        "mode",
        "passphrase",
        "payload_content_type",
    },
}
#: Keystone keeps it among a region's extras, where Heat puts it too.
EXTRAS = {("regions", "enabled")}


def shape(path):
    return re.sub(r"^/v[\d.]+|\{\w*\}", "", path)


def unknown_fields(kind):
    """None if the type has nothing to be compared with."""
    service, path = kind.collection.service, shape(kind.collection.path)
    for name, row in COLLECTIONS.items():
        if name in SDK_CLASSES and (row.api.service, shape(row.path)) == (service, path):
            sdk = pkgutil.resolve_name(f"openstack.{SDK_CLASSES[name]}")
            known = {*row.table, *sdk._body_mapping(), *NO_FIELDS.get(service, ())}
            sent = {one.field for one in kind.declared().values() if not one.unsupported}
            return {field for field in sent - known if field and (name, field) not in EXTRAS}
    return None


@needs_recent_sdk
class FieldTest(testtools.TestCase):
    def test_each_field_is_one_that_its_api_has(self):
        declared = (name for name in TYPES.names() if issubclass(TYPES[name], RestResource))
        found = {name: unknown_fields(TYPES[name]) for name in declared}
        self.assertEqual({}, {name: fields for name, fields in found.items() if fields})
        self.assertGreater(list(found.values()).count(set()), 25)

    def test_a_misspelt_field_is_noticed(self):
        class Group(TYPES["OS::Keystone::Group"]):
            class Properties(TYPES["OS::Keystone::Group"].Properties):
                note: str = prop("A text.", field="descripton")

        self.assertEqual({"descripton"}, unknown_fields(Group))
