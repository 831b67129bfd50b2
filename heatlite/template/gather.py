"""Collects a template and the files that it names from the user's disk."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from heatlite.errors import Refused
from heatlite.template import document
from heatlite.template.definition import Definition
from heatlite.template.limits import Limits


def gather(
    template: str, environments: Sequence[str], parameters: Mapping[str, Any], limits: Limits
) -> Definition:
    root = posixpath.normpath(template)
    try:
        files = {root: Path(root).read_text()}
    except OSError as error:
        raise Refused(f"{template}: {error.strerror}") from None
    unread = [root]
    while unread:
        referrer = unread.pop()
        for reference in _references(document.parse(files[referrer], referrer)):
            name = posixpath.normpath(posixpath.join(posixpath.dirname(referrer), reference))
            if name not in files and Path(name).is_file():
                files[name] = Path(name).read_text()
                unread.append(name)
    return Definition(root, files, tuple(environments), dict(parameters))


def _references(source: Any) -> Iterator[str]:
    if isinstance(source, dict):
        for key, item in source.items():
            if key in ("type", "Type", "TemplateURL") and isinstance(item, str):
                yield item
            yield from _references(item)
