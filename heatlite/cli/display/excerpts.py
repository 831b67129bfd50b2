"""Quotes the template's line under each error or warning, unless that line might hold a secret."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from heatlite.template import document
from heatlite.template.definition import Definition
from heatlite.template.faults import Fault, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.secrets import MASK, Secrets

_TELLTALE = re.compile(r"pass|secret|token|private.?key|credential|hidden|noecho", re.IGNORECASE)
_LONGEST_LINE = 200


class Excerpts:
    """The lines of a definition's templates, and what is known of the secrets in them."""

    def __init__(self, definition: Definition, limits: Limits) -> None:
        self._secrets = Secrets()
        self._hidden_names: set[str] = set()
        self._lines: dict[str, list[str]] = {}
        for file, text in definition.files.items():
            if file in definition.environments:
                continue
            try:
                self._learn(document.parse(text, file, limits))
            except TemplateError:
                # In a file that does not parse, there is no telling which lines hold the secrets.
                if _TELLTALE.search(text):
                    continue
            self._lines[file] = re.split(r"\r\n|\r|\n", text)

    def annotated(self, faults: Iterable[Fault]) -> Iterator[str]:
        """Yield each fault's message, followed by its line if that is safe to show."""
        for fault in faults:
            yield str(fault)
            file, number = fault.location
            for line in self._lines.get(file, [])[number - 1 : number]:
                if line.strip() and MASK not in fault.cause and self._is_harmless(line):
                    yield f"{number:6} | {line}"

    def _learn(self, template: dict[str, Any]) -> None:
        """Note the names and the defaults of a template's hidden parameters."""
        section = template.get("parameters") or template.get("Parameters")
        for name, entry in section.items() if isinstance(section, dict) else ():
            # A misspelt `hidden` was meant to hide the value too.
            if isinstance(entry, dict) and any(_means_hidden(*item) for item in entry.items()):
                self._hidden_names.add(str(name))
                self._secrets.add([entry.get("default"), entry.get("Default")])

    def _is_harmless(self, line: str) -> bool:
        keys = re.findall(r"""([\w.-]+)["']?\s*:""", line[:_LONGEST_LINE])
        return not (
            len(line) > _LONGEST_LINE
            or _TELLTALE.search(line)
            or self._secrets.within(line)
            or self._hidden_names.intersection(keys)
        )


def _means_hidden(key: object, value: object) -> bool:
    return str(key).lower().startswith(("hid", "no")) and bool(value)
