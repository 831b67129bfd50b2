"""Recognises a value that python-heatclient has only rewritten, so that an update sees no change in it.

That client turns a file's name into a URL, and a template into JSON. heatlite's command line sends
both as they are written, and one stack may be updated through either.
"""

import posixpath
from typing import Any
from urllib.parse import unquote

from heatlite.template import document, names
from heatlite.template.faults import TemplateError
from heatlite.template.limits import Limits
from heatlite.template.values import same
from heatlite.template.versions import has_version_key


def as_sent(sent: Any, own: Any) -> bool:
    """Whether `sent` could be Heat's client's rewriting of `own`. Files' contents are not compared."""
    if isinstance(sent, dict) and isinstance(own, dict):
        return sent.keys() == own.keys() and all(as_sent(sent[key], own[key]) for key in sent)
    if isinstance(sent, list) and isinstance(own, list):
        return len(sent) == len(own) and all(map(as_sent, sent, own))
    if isinstance(sent, str) and isinstance(own, str) and sent != own:
        if sent.startswith("{") and has_version_key(sent):
            try:
                return as_sent(*(document.parse(text, "", Limits()) for text in (sent, own)))
            except TemplateError:
                return False
        ending = "/" + posixpath.normpath(f"/{own}").lstrip("/")
        return sent.startswith("file:") and not names.is_url(own) and unquote(sent).endswith(ending)
    return same(sent, own)
