"""The template versions and their functions.

Each version is listed as its changes from the one before.
"""

from collections.abc import Container
from dataclasses import dataclass

HOT_KEY = "heat_template_version"
_AWS_KEY = "AWSTemplateFormatVersion"
_HEAT_KEY = "HeatTemplateFormatVersion"
VERSION_KEYS = (HOT_KEY, _AWS_KEY, _HEAT_KEY)


@dataclass(frozen=True)
class Version:
    """One template version and its functions.

    Using a `removed` function is a fault. A name in none of the sets is plain data.
    """

    key: str
    date: str
    functions: frozenset[str]
    condition_functions: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()
    alias: str | None = None

    @property
    def is_hot(self) -> bool:
        return self.key == HOT_KEY

    def since(self, date: str) -> bool:
        """Whether this is HOT of that date or later."""
        return self.is_hot and self.date >= date

    def spell(self, key: str) -> str:
        """Translate a key from HOT's name into this version's dialect."""
        if self.is_hot:
            return key
        return "NoEcho" if key == "hidden" else key.title().replace("_", "")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHARED = _names(
    "Ref Fn::Base64 Fn::GetAZs Fn::Join Fn::MemberListToMap Fn::Replace Fn::ResourceFacade "
    "Fn::Select Fn::Split"
)
_CFN = _SHARED | _names("Fn::FindInMap Fn::GetAtt")
_CFN_CONDITIONS = _names("Ref Fn::And Fn::Equals Fn::FindInMap Fn::Not Fn::Or")
_FIRST_HOT = _names(
    "get_attr get_file get_param get_resource list_join resource_facade str_replace"
)

# Each entry: the date, its alias, new functions, new condition functions, and removed functions.
# The new ones are names with spaces between them.
_HOT_CHANGES = (
    ("2014-10-16", None, "", "", _SHARED - {"Fn::Select"}),
    ("2015-04-30", None, "digest repeat", "", ()),
    ("2015-10-15", None, "str_split", "", ("Fn::Select",)),
    ("2016-04-08", None, "map_merge", "", ()),
    ("2016-10-14", "newton", "if map_replace yaql", "and equals get_param not or", ()),
    ("2017-02-24", "ocata", "filter str_replace_strict", "", ()),
    (
        "2017-09-01",
        "pike",
        "contains list_concat list_concat_unique make_url str_replace_vstrict",
        "contains yaql",
        (),
    ),
    ("2018-03-02", "queens", "", "", ()),
    ("2018-08-31", "rocky", "", "", ()),
    ("2021-04-16", "wallaby", "", "", ()),
)


def _all_versions() -> tuple[Version, ...]:
    versions = [
        Version(_AWS_KEY, "2010-09-09", _CFN | {"Fn::If"}, _CFN_CONDITIONS),
        Version(_HEAT_KEY, "2012-12-12", _CFN),
        Version(HOT_KEY, "2013-05-23", _SHARED | _FIRST_HOT),
    ]
    for date, alias, added, added_to_conditions, removed in _HOT_CHANGES:
        last = versions[-1]
        functions = last.functions.difference(removed) | _names(added)
        in_conditions = last.condition_functions | _names(added_to_conditions)
        versions.append(
            Version(HOT_KEY, date, functions, in_conditions, last.removed.union(removed), alias)
        )
    return tuple(versions)


VERSIONS = _all_versions()
LATEST = VERSIONS[-1]


def has_version_key(source: Container[str]) -> bool:
    """Whether a parsed document has a version key. For text, a cheap sign that it may be a template."""
    return any(key in source for key in VERSION_KEYS)


def spellings(key: str) -> dict[str, Version]:
    """The versions that may follow a version key, by date and by alias."""
    return {name: v for v in VERSIONS if v.key == key for name in (v.date, v.alias) if name}
