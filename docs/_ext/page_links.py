"""Turns links such as ``page.rst#section-title`` into links of the built manual.

Pages link to each other by file name, which also works where the source is read as it is.
A link to a file or a section that does not exist is a warning.
"""

import re
from pathlib import Path

from docutils import nodes
from sphinx.util import logging

_RELATIVE = re.compile(r"(?P<file>[\w./-]+)(?P<anchor>#[\w-]+)?")
_log = logging.getLogger(__name__)


def _convert(app, doctree, docname):
    folder = Path(app.env.doc2path(docname)).parent
    for link in list(doctree.findall(nodes.reference)):
        target = _RELATIVE.fullmatch(link.get("refuri", ""))
        if not target or link.get("internal"):
            continue
        path = (folder / target["file"]).resolve()
        if not path.exists():
            _log.warning(f"there is no file {target['file']}", location=link)
        elif path.suffix == ".rst" and path.is_relative_to(app.srcdir):
            page, anchor = app.env.path2doc(path), target["anchor"] or ""
            if anchor not in _anchors(app.env, page):
                _log.warning(f"there is no section {target[0]}", location=link)
            link["refuri"] = app.builder.get_relative_uri(docname, page) + anchor
            link["internal"] = True
        else:
            # A file of the checkout has no place in the built manual.
            link.replace_self(nodes.inline("", "", *link.children))


def _anchors(env, page):
    """Return "#id" for each section of a page, and "" for its title."""
    return {entry["anchorname"] for entry in env.tocs[page].findall(nodes.reference)}


def setup(app):
    app.connect("doctree-resolved", _convert)
    return {"parallel_read_safe": True}
