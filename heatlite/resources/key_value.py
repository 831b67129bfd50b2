"""The schema of a `{Key: ..., Value: ...}` entry, in which the AWS types give tags and hints."""

from heatlite.plugin import Schema, prop


class KeyValue(Schema):
    """One `{Key: ..., Value: ...}` entry of a list property, such as `Tags`."""

    key: str = prop("The key.", name="Key")
    value: str = prop("Its value.", name="Value")
