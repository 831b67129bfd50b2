"""Renders a timeline as one HTML file, which loads nothing and runs only its own script."""

import base64
import hashlib
import json
from importlib import resources
from string import Template
from typing import Any


def render(timeline: dict[str, Any]) -> str:
    """Return the page for a timeline, which is given as `heatlite timeline` prints it in JSON."""
    html, style, script = (
        resources.files(__package__).joinpath(f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    )
    return Template(html).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        # With no "<" in it, no name can end the element that holds it.
        data=json.dumps(timeline, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
