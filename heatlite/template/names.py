"""The names of files: paths or URLs, each relative to the file that mentions it."""

import posixpath
from urllib.parse import urljoin


def is_remote(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def is_url(name: str) -> bool:
    return is_remote(name) or name.lower().startswith("file:") or "://" in name


def is_template_name(type_name: str) -> bool:
    return type_name.endswith((".yaml", ".template"))


def join(referrer: str, reference: str) -> str:
    """What the file `referrer` means by `reference`. Symbolic links play no part."""
    if is_url(reference):
        return reference
    if not is_url(referrer):
        return posixpath.normpath(posixpath.join(posixpath.dirname(referrer), reference))
    try:
        return urljoin(referrer, reference)
    except ValueError:
        return reference
