"""Collects a template, its environments and the files that they name into a `Definition`.

Only the files that the user names must be there. Any other that cannot be read is noted in the
definition, and becomes a fault at the line that needs it.
"""

import base64
import dataclasses
import posixpath
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from heatlite.template import document, names, sources
from heatlite.template.definition import Definition
from heatlite.template.faults import Fault, InvalidValue, LimitExceeded, Location, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.type_map import read_type_map
from heatlite.template.versions import has_version_key


class _Reference(NamedTuple):
    """A file that a template or an environment names, and the place where it does."""

    name: str
    location: Location
    is_template: bool


def gather(
    template: str | None,
    environments: Sequence[str],
    parameters: Mapping[str, Any],
    limits: Limits,
    global_environment_dir: str | Path | None = None,
) -> Definition:
    """Read a template, its environments and all the files that they name into a `Definition`.

    The arguments are paths or URLs. Raises `TemplateError`.

    Without a `template`, the result only serves to amend another definition.
    """
    root = "" if template is None else _normal(template)
    shared = tuple(map(_normal, _global_files(global_environment_dir)))
    layers = [*shared, *map(_normal, environments)]
    gatherer = _Gatherer(limits)
    faults: list[Fault] = []
    for name in dict.fromkeys([root, *layers] if root else layers):
        try:
            gatherer.keep(name, _with_final_newline(read_text(name, limits)), Location(name))
        except LimitExceeded:
            raise
        except TemplateError as error:
            faults += error.faults
    if faults:
        raise TemplateError(*faults)
    if root:
        gatherer.scan_template(root)
    for name in layers:
        gatherer.scan_environment(name)
    gatherer.follow_references()
    return Definition(
        root, gatherer.files, tuple(layers), dict(parameters), gatherer.unreadable, (), shared
    )


def with_remote_templates(
    definition: Definition, fetch: Callable[[str], str], limits: Limits
) -> Definition:
    """Fetch the templates that the definition names by http or https URLs and lacks. No disk is read.

    `fetch` raises `InvalidValue`, with a phrase that follows the URL.
    """
    if not any("http" in text.lower() for pair in definition.files.items() for text in pair):
        return definition
    completer = _Completer(definition, fetch, limits)
    completer.scan_template(definition.template)
    for name in definition.environments:
        completer.scan_environment(name)
    completer.follow_references()
    added = [name for name in completer.files if name not in definition.files]
    return dataclasses.replace(
        definition,
        files=completer.files,
        unreadable=completer.unreadable,
        fetched=(*definition.fetched, *added),
    )


def read_text(path: str, limits: Limits) -> str:
    """The text of a file that the user names, which may be a pipe. Raises `TemplateError`."""
    try:
        return sources.decode(sources.read(path, limits, Location(path), pipes=True))
    except InvalidValue as error:
        raise TemplateError(Fault(Location(path), f"the file {error}")) from None


def _normal(name: str) -> str:
    return name if names.is_url(name) else posixpath.normpath(name)


def _with_final_newline(text: str) -> str:
    """End the text with a newline, or a block at the end of a file would lose its last line break."""
    return text if text.endswith("\n") else text + "\n"


def _global_files(folder: str | Path | None) -> list[str]:
    found = Path(folder).glob("[!.]*") if folder else ()
    return sorted(str(path) for path in found if path.suffix in (".yaml", ".yml", ".json"))


class _Gatherer:
    """Reads files from disk or URLs, and follows their references to further files."""

    def __init__(self, limits: Limits) -> None:
        self.files: dict[str, str] = {}
        self.unreadable: dict[str, str] = {}
        self._limits = limits
        self._size = 0
        self._waiting: deque[_Reference] = deque()

    def keep(self, name: str, text: str, at: Location) -> None:
        self.files[name] = text
        self._size += len(text.encode())
        self._limits.enforce("max_total_size", self._size, "the size of all files", at)

    def scan_template(self, name: str) -> None:
        self._waiting += _references(self._parse(name), name)

    def scan_environment(self, name: str) -> None:
        section = self._parse(name).get("resource_registry")
        if isinstance(section, document.Map):
            for target in read_type_map(section, name, []).templates():
                self._waiting.append(_Reference(target.name, target.location, True))

    def _parse(self, name: str) -> Mapping[str, Any]:
        try:
            return document.parse(self.files[name], name, self._limits)
        except LimitExceeded:
            raise
        except TemplateError:
            # The syntax error is reported later, among all other faults, when the file is used.
            return {}

    def follow_references(self) -> None:
        seen = dict.fromkeys(self.files, True)
        while self._waiting:
            reference = self._waiting.popleft()
            name = names.join(reference.location.file, reference.name)
            # A file that was first read as data is read again if it is also used as a template.
            if name in seen and (seen[name] or not reference.is_template):
                continue
            seen[name] = reference.is_template
            self._limits.enforce("max_files", len(seen), "the number of files", reference.location)
            try:
                self._read(name, reference)
            except InvalidValue as error:
                self.unreadable[name] = str(error)

    def _read(self, name: str, reference: _Reference) -> None:
        at = reference.location
        if names.is_remote(at.file) and not names.is_remote(name):
            raise InvalidValue("is local, and a file from the network may not read it")
        content = sources.read(name, self._limits, at)
        if reference.is_template:
            self.keep(name, _with_final_newline(sources.decode(content)), at)
            self.scan_template(name)
            return
        try:
            self.keep(name, content.decode(), at)
        except UnicodeDecodeError:
            self.keep(name, base64.encodebytes(content).decode(), at)
        # A template may be passed around as data, and still needs the files that it names.
        if has_version_key(self.files[name]) and has_version_key(source := self._parse(name)):
            self._waiting += _references(source, name)


class _Completer(_Gatherer):
    """Follows the references in files that a client sent, and fetches the missing remote templates."""

    def __init__(self, definition: Definition, fetch: Callable[[str], str], limits: Limits) -> None:
        super().__init__(limits)
        self._root, self._fetch = definition.template, fetch
        for name, text in definition.files.items():
            self.keep(name, text, Location(name))

    def follow_references(self) -> None:
        seen = {self._root}
        while self._waiting:
            reference, at, is_template = self._waiting.popleft()
            meant = names.meanings(reference, at.file, self._root)
            name = next((one for one in meant if one in self.files), names.join(at.file, reference))
            if name in seen:
                continue
            if name not in self.files and is_template and names.is_remote(name):
                count = len(self.files) + len(self.unreadable) + 1
                self._limits.enforce("max_files", count, "the number of files", at)
                try:
                    self.keep(name, self._fetch(name), at)
                except InvalidValue as error:
                    self.unreadable[name] = str(error)
                    seen.add(name)
            if name in self.files:
                seen.add(name)
                if has_version_key(self.files[name]):
                    self.scan_template(name)


def _references(source: Any, file: str) -> Iterator[_Reference]:
    """Yield each reference to a file, wherever it is in the document.

    Group members and other definitions are plain data, so references are not only under
    `resources`.
    """
    unread, seen = [source], set()
    while unread:
        part = unread.pop()
        if not isinstance(part, document.Map | document.Seq) or id(part) in seen:
            continue
        seen.add(id(part))
        unread += reversed(part.values() if isinstance(part, dict) else part)
        for key, value in part.items() if isinstance(part, dict) else ():
            for name in files_named(key, value):
                yield _Reference(name, Location(file, part.lines[key]), key != "get_file")


def files_named(key: str, value: Any) -> list[str]:
    """The files that this entry of a map stands for, wherever in a template it is."""
    if key in ("get_file", "TemplateURL"):
        return [value] if isinstance(value, str) else []
    if key in ("type", "Type"):
        value = [value]
    elif key != "resources" or not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str) and names.is_template_name(item)]
