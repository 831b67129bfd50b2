"""How the AWS types spell a tag, or any other entry of a map."""

from heatlite.plugin import Schema, prop


class KeyValue(Schema):
    key: str = prop("The key.", name="Key")
    value: str = prop("Its value.", name="Value")
