"""Resolves the names of template files: paths or URLs, each relative to the file that mentions it."""

import posixpath
from urllib.parse import urljoin

#: Starts the names of the files that a service's operator adds. Only they can refer to each other.
OPERATOR = "<operator>"


def is_remote(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def is_url(name: str) -> bool:
    return is_remote(name) or name.lower().startswith("file:") or "://" in name


def is_template_name(type_name: str) -> bool:
    return type_name.endswith((".yaml", ".template"))


def join(referrer: str, reference: str) -> str:
    """Resolve `reference` relative to the file `referrer`, without following symbolic links."""
    if is_url(reference):
        return reference
    if not is_url(referrer):
        return posixpath.normpath(posixpath.join(posixpath.dirname(referrer), reference))
    try:
        return urljoin(referrer, reference)
    except ValueError:
        return reference


def meanings(reference: str, referrer: str, root: str) -> list[str]:
    """Return the file names that `reference` may stand for, the likeliest first.

    It may be relative to `referrer`, relative to the `root` template that passed it down, or a
    whole name, as the API gives them.
    """
    found = [join(referrer, reference), join(root, reference), reference]
    found = [name for name in found if not name.startswith(OPERATOR)]
    if referrer.startswith(OPERATOR):
        found.insert(0, OPERATOR + join(referrer.removeprefix(OPERATOR), reference))
    return found
