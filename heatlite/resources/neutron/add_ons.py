"""The REST client base and common properties for Neutron's add-on projects, such as FWaaS and SFC."""

from heatlite.plugin import RestCollection, Schema, prop


class AddOnCollection(RestCollection):
    """The base of the collections of Neutron's add-on projects, whose objects have no tags."""

    service = "network"
    list_has_details = True
    # Each add-on has its own idea of the other filters.
    filters = ("id", "name")


class Described(Schema):
    """The properties for the name and the description of an add-on's object."""

    name: str | None = prop("Name shown in the cloud.", default=None, update=True)
    description: str | None = prop("What it is for.", default=None, update=True, blank="")
