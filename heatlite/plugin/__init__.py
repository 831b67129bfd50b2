"""All that a resource plugin needs. Importing it loads neither eventlet nor a cloud client.

docs/reference/python.rst lists what is public, and the built-in types use nothing else.
"""

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import CloudError, Conflict, NotFound, OutcomeUnknown
from heatlite.cloud.marker import Marker
from heatlite.cloud.marker_strategies import (
    ByFields,
    InDescription,
    InMetadata,
    InName,
    InTags,
    MarkerStrategy,
    Singleton,
)
from heatlite.cloud.messaging import MessageQueue
from heatlite.cloud.rest_collection import RestCollection, in_batches
from heatlite.cloud.status import Status
from heatlite.errors import HeatliteError
from heatlite.plugin import host
from heatlite.plugin.api_access import ApiAccess
from heatlite.plugin.attributes import attribute
from heatlite.plugin.constraint import Constraint
from heatlite.plugin.discovery import Found, Input, Inventory, Ref
from heatlite.plugin.drift import Difference
from heatlite.plugin.entries import agrees, entries_drift, merged_entries
from heatlite.plugin.failure import ResourceFailure
from heatlite.plugin.heat_resource import HeatResource
from heatlite.plugin.host import Child, ChildDefinition, Member, StoredMember, Wait
from heatlite.plugin.object_resource import ObjectResource, field_attribute
from heatlite.plugin.references import find_id, first_set, is_set, known_ids
from heatlite.plugin.resource import Impact, Resource
from heatlite.plugin.rest import RestResource
from heatlite.plugin.retries import patiently
from heatlite.plugin.settings import ApplianceSettings
from heatlite.plugin.stack import StackResource
from heatlite.template.faults import InvalidValue
from heatlite.template.parameters import convert as convert_parameter
from heatlite.template.schema import Schema, prop
from heatlite.template.values import NotKnownYet, Unknown, is_known, select
from heatlite.template.values import describe as describe_value

Host = host.Host[Resource]

__all__ = [
    "ApiAccess",
    "ApplianceSettings",
    "ByFields",
    "Child",
    "ChildDefinition",
    "Cloud",
    "CloudError",
    "Collection",
    "Conflict",
    "Constraint",
    "Difference",
    "Found",
    "HeatResource",
    "HeatliteError",
    "Host",
    "Impact",
    "InDescription",
    "InMetadata",
    "InName",
    "InTags",
    "Input",
    "InvalidValue",
    "Inventory",
    "Marker",
    "MarkerStrategy",
    "Member",
    "MessageQueue",
    "NotFound",
    "NotKnownYet",
    "ObjectResource",
    "OutcomeUnknown",
    "Ref",
    "Resource",
    "ResourceFailure",
    "RestCollection",
    "RestResource",
    "Schema",
    "Singleton",
    "StackResource",
    "Status",
    "StoredMember",
    "Unknown",
    "Wait",
    "agrees",
    "attribute",
    "convert_parameter",
    "describe_value",
    "entries_drift",
    "field_attribute",
    "find_id",
    "first_set",
    "in_batches",
    "is_known",
    "is_set",
    "known_ids",
    "merged_entries",
    "patiently",
    "prop",
    "select",
]
