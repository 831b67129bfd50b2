"""Describes the template versions and their functions, in the JSON of Heat's API."""

from typing import Any

from heatlite.template.versions import VERSIONS, spellings

_DESCRIPTIONS = {
    "and": "Whether all of the conditions hold.",
    "contains": "Whether a list has a value.",
    "digest": "The hash of a string.",
    "equals": "Whether two values are equal.",
    "filter": "A list without the given values.",
    "get_attr": "An attribute of a resource.",
    # Heat's API tests compare this description exactly.
    "get_file": "A function for including a file inline.",
    "get_param": "The value of a parameter.",
    "get_resource": "The id of a resource.",
    "if": "One of two values, chosen by a condition.",
    "list_concat": "Several lists as one.",
    "list_concat_unique": "Several lists as one, without repeats.",
    "list_join": "The items of lists as one string, with a delimiter between them.",
    "make_url": "A URL, from its parts.",
    "map_merge": "Several maps as one, in which later values win.",
    "map_replace": "A map with some keys or values replaced.",
    "not": "Whether a condition does not hold.",
    "or": "Whether any of the conditions holds.",
    "repeat": "A copy of a pattern for each combination of values.",
    "resource_facade": "A setting of the parent's resource that this template implements.",
    "str_replace": "A string with its placeholders filled in.",
    "str_replace_strict": "As str_replace, but each placeholder must occur.",
    "str_replace_vstrict": "As str_replace_strict, but no value may be empty.",
    "str_split": "The parts of a string between delimiters, or one of them.",
    "yaql": "The result of a yaql expression over data.",
    "Ref": "The value of a parameter, or the id of a resource.",
    "Fn::Base64": "Its argument, unchanged.",
    "Fn::FindInMap": "A value from the section Mappings.",
    "Fn::GetAZs": "The names of the availability zones.",
    "Fn::MemberListToMap": "A map from a list of items of the form .member.N.KEY=VALUE.",
    "Fn::Select": "An item of a list or a map.",
}
_HOT_EQUIVALENTS = {
    **{f"Fn::{name.title()}": name for name in ("and", "equals", "if", "not", "or")},
    "Fn::GetAtt": "get_attr",
    "Fn::Join": "list_join",
    "Fn::Replace": "str_replace",
    "Fn::ResourceFacade": "resource_facade",
    "Fn::Split": "str_split",
}


def versions() -> list[dict[str, Any]]:
    return [
        {
            "version": f"{version.key}.{version.date}",
            "type": "hot" if version.is_hot else "cfn",
            "aliases": [f"{version.key}.{version.alias}"] if version.alias else [],
        }
        for version in VERSIONS
    ]


def functions_of(name: str, with_conditions: bool = False) -> list[dict[str, str]] | None:
    """Return the functions of a template version, or None if there is no such version."""
    key, _, spelling = name.partition(".")
    version = spellings(key).get(spelling)
    if version is None:
        return None
    names = version.functions.union(version.condition_functions if with_conditions else ())
    return [
        {"functions": one, "description": _DESCRIPTIONS[_HOT_EQUIVALENTS.get(one, one)]}
        for one in sorted(names)
    ]
