"""Turns the body of a create or update request into a `Definition`: a template with its inputs.

The operator's global environments are added to each. The names of files are only names: nothing
here reads a disk, except the operator's own folder.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from heatlite.api.inputs.fetching import Fetcher, FetchSettings
from heatlite.cloud.cloud import Cloud
from heatlite.cloud.errors import CloudError
from heatlite.errors import Refused
from heatlite.scheduler.sharing import maybe_yield, yielding
from heatlite.template import names, sources
from heatlite.template.amending import amend, without_undeclared
from heatlite.template.definition import Definition
from heatlite.template.faults import InvalidValue, Location
from heatlite.template.gather import gather, with_remote_templates
from heatlite.template.limits import Limits
from heatlite.template.values import measure

#: Gives the name and content of each object in a Swift container, lazily. Raises `Refused`.
ContainerReader = Callable[[str], Iterable[tuple[str, bytes]]]

#: Starts the name of every file that is not one of the client's `files`.
RESERVED = "<"
_TEMPLATE = "<template>"
_LONGEST_NAME = 4096
_KINDS: dict[type, str] = {str: "a string", dict: "a map", list: "a list"}


class DefinitionReader:
    """Builds definitions from requests, and adds the operator's environments to each.

    It reads `environment_dir` once, when it is made, and raises `TemplateError` for a bad file
    there.
    """

    def __init__(self, limits: Limits, fetch: FetchSettings, environment_dir: str = "") -> None:
        self._limits = limits
        self._fetch = fetch
        found = gather(None, (), {}, limits, environment_dir and os.path.abspath(environment_dir))
        #: The environments that apply to every stack, and their files. It has no template.
        self.operators = Definition(
            "",
            {names.OPERATOR + name: text for name, text in found.files.items()},
            tuple(names.OPERATOR + name for name in found.environments),
        )

    def definition_of(
        self,
        body: Any,
        stored: Definition | None = None,
        read_container: ContainerReader | None = None,
    ) -> Definition:
        """Return the definition in a request's body, or `stored` as the body amends it.

        Raises `Refused`. Other green threads run meanwhile.
        """
        if not isinstance(body, dict):
            raise Refused("the body of the request must be a map")
        fetcher = Fetcher(self._fetch, self._limits)
        given = self._given(body, fetcher, read_container)
        for name in given.environments:
            if name not in given.files and name not in (files_of(stored) if stored else ()):
                raise Refused(f"environment_files names {name!r}, which is not among the files")
        if stored is not None:
            cleared = self._names(body, "clear_parameters")
            given = amend(without_operators(stored), given, cleared, self._limits)
            # Magnum sends the same parameters to stacks of different templates.
            given = without_undeclared(given, self._limits)
        elif not given.template:
            raise Refused("No template specified: give template or template_url")
        self._check_totals(given)
        whole = self.with_operators(given)
        return with_remote_templates(whole, fetcher.template, self._limits)

    def with_operators(self, definition: Definition) -> Definition:
        """Return the definition with the operator's present files in place of earlier ones."""
        if definition.template.startswith(names.OPERATOR):
            raise Refused(f"the name of a template cannot start with {names.OPERATOR}")
        own = without_operators(definition)
        return dataclasses.replace(
            own,
            files=self.operators.files | own.files,
            environments=self.operators.environments + own.environments,
        )

    def check(self, definition: Definition) -> None:
        """Refuse a definition from `--remote` that lacks a file, is too large, or uses the
        operator's file names.

        It need not have a template.
        """
        for name in filter(None, [definition.template, *definition.environments]):
            if name not in definition.files:
                raise Refused(f"{name!r} is not among the files")
        named = (*definition.files, *definition.environments)
        if any(not name or name.startswith(names.OPERATOR) for name in named):
            raise Refused(f"the name of a file cannot be empty or start with {names.OPERATOR}")
        self._check_totals(definition)

    def completed(self, definition: Definition) -> Definition:
        """Check a definition from `--remote`, and add the operator's files. Nothing is fetched."""
        self.check(definition)
        if not definition.template:
            raise Refused("No template specified")
        return self.with_operators(definition)

    def check_values(self, body: dict[str, Any]) -> None:
        """Refuse a body with a field that could not be stored."""
        for key in body:
            self._field(body, key, object)

    def _given(
        self, body: dict[str, Any], fetcher: Fetcher, read_container: ContainerReader | None
    ) -> Definition:
        """Return the definition that the body itself gives, fetching any `template_url`."""
        files = self._files(body, read_container)
        parameters = self._field(body, "parameters", dict) or {}
        layers = tuple(dict.fromkeys(self._names(body, "environment_files")))
        environment = self._field(body, "environment", str, dict)
        # With environment_files, `environment` is only heatclient's merge of them. Heat ignores it too.
        if environment and not layers:
            text = _as_text(environment)
            layers = (f"<environment {hashlib.sha256(text.encode()).hexdigest()[:8]}>",)
            files[layers[0]] = text
        template = self._field(body, "template", str, dict)
        url = self._field(body, "template_url", str)
        if template or (template is not None and not url):
            return Definition(
                _TEMPLATE, files | {_TEMPLATE: _as_text(template)}, layers, parameters
            )
        if not url:
            return Definition("", files, layers, parameters)
        try:
            files[url] = fetcher.template(url)
        except InvalidValue as error:
            raise Refused(f"Could not retrieve template: {url!r} {error}") from None
        return Definition(url, files, layers, parameters, fetched=(url,))

    def _files(self, body: dict[str, Any], read: ContainerReader | None) -> dict[str, str]:
        files = dict(self._field(body, "files", dict) or {})
        if container := self._field(body, "files_container", str):
            if read is None:
                raise Refused("files_container cannot be used in this request")
            files |= self._contained(read(container))
        for name, text in files.items():
            if not name or name.startswith(RESERVED):
                raise Refused(f"the name of a file cannot be empty or start with {RESERVED}")
            if not isinstance(text, str):
                raise Refused(f"the content of the file {name!r} must be a string")
        return files

    def _contained(self, objects: Iterable[tuple[str, bytes]]) -> dict[str, str]:
        """Return the objects of a `files_container` as files, within the limits."""
        files: dict[str, str] = {}
        size = 0
        for name, content in objects:
            size, at = size + len(content), Location(name)
            self._limits.enforce("max_files", len(files) + 1, "the number of files", at)
            self._limits.enforce("max_total_size", size, "the size of all files", at)
            try:
                files[name] = sources.decode(content)
            except InvalidValue as error:
                raise Refused(f"the object {name!r} in files_container {error}") from None
        return files

    def _check_totals(self, definition: Definition) -> None:
        # Parameters have a limit too: a stack's record holds them three times, and every commit and
        # every read goes through that record.
        total, at = len(_as_text(definition.parameters).encode()), Location("<parameters>")
        self._limits.enforce("max_template_size", total, "the size of the parameters", at)
        for count, (name, text) in enumerate(yielding(definition.files.items()), 1):
            if len(name) > _LONGEST_NAME:
                raise Refused(f"the name of a file has a fixed limit of {_LONGEST_NAME} characters")
            size, at = len(text.encode()), Location(name)
            total += size
            self._limits.enforce("max_files", count, "the number of files", at)
            self._limits.enforce("max_template_size", size, "the size of the file", at)
            self._limits.enforce("max_total_size", total, "the size of all files", at)

    def _names(self, body: dict[str, Any], key: str) -> list[str]:
        found: list[Any] = self._field(body, key, list) or []
        if not all(isinstance(name, str) for name in found):
            raise Refused(f"{key} must be a list of strings")
        return found

    def _field(self, body: dict[str, Any], key: str, *kinds: type) -> Any:
        """Return a field of the body, or None, after checking its type and that it can be stored."""
        value = body.get(key)
        if value is None:
            return None
        if not isinstance(value, kinds):
            raise Refused(f"{key} must be {' or '.join(_KINDS[kind] for kind in kinds)}")
        maybe_yield()
        depth = measure(value, float("inf"))[1]
        maybe_yield()
        self._limits.enforce("max_nesting", depth, "the nesting of a value", Location(f"<{key}>"))
        try:
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except UnicodeError:
            raise Refused(f"{key} holds half of a Unicode surrogate pair") from None
        except ValueError:
            raise Refused(f"{key} holds a number that is not finite") from None
        maybe_yield()
        return value


def swift_reader(cloud: Cloud, limits: Limits) -> ContainerReader:
    """Return a function that reads the objects of a request's `files_container` from Swift."""

    def read(container: str) -> Iterator[tuple[str, bytes]]:
        try:
            for entry in cloud.objects.listing(container):
                name, at = entry["name"], Location(entry["name"])
                # The listing gives the size of a large object's manifest, not of its content.
                size = cloud.objects.size(container, name)
                limits.enforce("max_template_size", size, "the size of the file", at)
                yield name, cloud.objects.read(container, name)[0]
        except CloudError as error:
            raise Refused(f"cannot read the files_container {container!r}: {error}") from None

    return read


def files_of(definition: Definition) -> dict[str, str]:
    """Return the files that the client sent in `files`."""
    others = {definition.template, *definition.fetched}
    return {
        name: text
        for name, text in definition.files.items()
        if not name.startswith(RESERVED) and name not in others
    }


def without_operators(definition: Definition) -> Definition:
    """Return the definition without the operator's files, which its owner may not see."""
    files = {n: text for n, text in definition.files.items() if not n.startswith(names.OPERATOR)}
    layers = tuple(name for name in definition.environments if name in files)
    return dataclasses.replace(definition, files=files, environments=layers)


def _as_text(document: str | dict[str, Any]) -> str:
    if isinstance(document, str):
        return document
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))
