"""Pages link to each other by file name, which also works where the source is read as it is."""

import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.util import logging

_RELATIVE = re.compile(r"[\w./-]+")


def _convert(app, doctree):
    folder = Path(app.env.doc2path(app.env.docname)).parent
    for link in list(doctree.findall(nodes.reference)):
        target = link.get("refuri", "")
        if not _RELATIVE.fullmatch(target):
            continue
        text = nodes.inline("", "", *link.children)
        if not (folder / target).exists():
            logging.getLogger(__name__).warning(f"there is no file {target}", location=link)
        elif target.endswith(".rst") and (folder / target).resolve().is_relative_to(app.srcdir):
            where = {"reftarget": target.removesuffix(".rst"), "refdoc": app.env.docname}
            options = {"refdomain": "std", "reftype": "doc", "refexplicit": True, "refwarn": True}
            link.replace_self(addnodes.pending_xref("", text, **where, **options))
        else:
            # A file of the checkout has no place in the built manual.
            link.replace_self(text)


def setup(app):
    app.connect("doctree-read", _convert)
    return {"parallel_read_safe": True}
