"""Lays a stack's stored template, environments and files out in one folder, for `heatlite template`.

The same stack can be applied from that folder. The stored files may be named by relative paths,
absolute paths and URLs, and by anything at all if they came through the API. No name leads out of
the folder.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Container
from urllib.parse import unquote

from heatlite.template import names
from heatlite.template.definition import Definition
from heatlite.template.versions import has_version_key

#: A value that may name a file: in a template after one of these keys, in an environment after any.
_VALUE = r"""(?:["']\s*:\s*|\s*:[ \t]+)["']?)([^\s"',{}]+)"""
_IN_TEMPLATE = re.compile(rf"(\b(?:get_file|type|Type|TemplateURL){_VALUE}")
_IN_ENVIRONMENT = re.compile(rf"({_VALUE}")


def as_folder(definition: Definition) -> Definition:
    """The same definition, with paths within a folder for names, and its values as an environment."""
    paths = _paths(definition.files, definition.template)
    files = {paths[name]: _relinked(definition, name, paths) for name in definition.files}
    environments = [paths[name] for name in definition.environments]
    if definition.parameters:
        environments.append(name := _unused("parameters.json", files))
        files[name] = json.dumps({"parameters": definition.parameters}, indent=2) + "\n"
    return Definition(paths[definition.template], files, tuple(environments))


def _paths(files: Collection[str], template: str) -> dict[str, str]:
    """Give each file a path in the folder. Files with relative references keep their relative
    places."""
    families = defaultdict[str, dict[str, list[str]]](dict)
    highest = max(posixpath.normpath(name).split("/").count("..") for name in files)
    for name in files:
        path = unquote(name.partition("://")[2] or name) if names.is_url(name) else name
        family = (
            "remote" if names.is_remote(name) else "absolute" if path[:1] == "/" else "relative"
        )
        # The names of the folders that ".." leads out of are not known.
        start = "/" + "folder/" * highest * (family == "relative")
        parts = posixpath.normpath(start + path.lstrip("/").replace("\0", "_")).split("/")
        families[family][name] = [part for part in parts if part] or ["file"]
    paths: dict[str, str] = {}
    taken: set[str] = set()
    for family, members in sorted(families.items(), key=lambda item: template not in item[1]):
        shared = len(posixpath.commonprefix([parts[:-1] for parts in members.values()]))
        top = [] if template in members else [family]
        for name, parts in members.items():
            paths[name] = _unused("/".join(top + parts[shared:]), taken)
            taken.add(paths[name])
    return paths


def _unused(path: str, taken: Container[str]) -> str:
    while path in taken:
        folder, name = posixpath.split(path)
        path = posixpath.join(folder, f"_{name}")
    return path


def _relinked(definition: Definition, name: str, paths: dict[str, str]) -> str:
    """Return a file's text, with each reference that would not work from the folder, such as a URL,
    replaced by a relative path."""
    text, here = definition.files[name], paths[name]

    def relative(found: re.Match[str]) -> str:
        meant = names.meanings(found[2], name, definition.template)
        there = next((paths[one] for one in meant if one in paths), None)
        if there is None or there in names.meanings(found[2], here, paths[definition.template]):
            return found[0]
        return found[1] + posixpath.relpath(f"/{there}", posixpath.dirname(f"/{here}"))

    if name in definition.environments:
        return _IN_ENVIRONMENT.sub(
            lambda one: relative(one) if names.is_template_name(one[2]) else one[0], text
        )
    return _IN_TEMPLATE.sub(relative, text) if has_version_key(text) else text
