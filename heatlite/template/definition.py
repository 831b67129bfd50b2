"""A stack's inputs: `Definition` holds the files and values, and `Library` parses those files."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from heatlite.scheduler.sharing import own_time
from heatlite.template import document, names
from heatlite.template.environment import SECTIONS, Environment, combine
from heatlite.template.faults import Fault, InvalidValue, LimitExceeded, Location, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.model import Template, parse_template


@dataclass(frozen=True)
class Definition:
    """All that a user supplies for a stack: the template, its files, environments and parameters.

    Self-contained and plain data, so that it can be stored and built again.

    `template` and `environments` are names in `files`. `unreadable` tells why a file that is
    mentioned is not among them; it only serves messages, and need not be stored. `fetched` names
    the files that a service got by URL, which its client never sent. `global_environments` are
    those that the command line added from `environment_dir`; a service marks its own by their
    names.
    """

    template: str
    files: dict[str, str]
    environments: tuple[str, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict, compare=False)
    fetched: tuple[str, ...] = ()
    global_environments: tuple[str, ...] = ()


class Library:
    """Parses a definition's files into templates and an environment, and counts the limits on totals.

    Each file is parsed once, however many nested stacks use it.
    """

    def __init__(self, definition: Definition, limits: Limits) -> None:
        self.definition = definition
        self.limits = limits
        self._templates: dict[str, Template | tuple[Fault, ...]] = {}
        self._shipped: dict[str, Template] = {}
        self._written: dict[tuple[str, str], Template] = {}
        self._environment: Environment | None = None
        self._totals: dict[str, float] | None = None
        #: The library that keeps the totals: the root stack's, if that is another.
        self._root: Library | None = None
        # Held while a file is parsed. Other threads run meanwhile, and may want the same file.
        self._parsing = threading.Lock()

    def extended(self, fields: dict[str, Any]) -> "Library":
        """Return the library of a nested stack that was given its own definition, which `fields` holds.

        It has this library's files too.
        """
        files = self.definition.files | fields["files"]
        layers, fetched = tuple(fields["environments"]), tuple(fields["fetched"])
        own = Definition(fields["template"], files, layers, fields["parameters"], fetched=fetched)
        library = Library(own, self.limits)
        library._root = self._root or self
        return library

    @contextlib.contextmanager
    def totalling(self) -> Iterator[None]:
        """Count the limits on totals from zero within the block, which is one pass over all stacks."""
        self._totals = defaultdict(float)
        try:
            yield
        finally:
            self._totals = None

    def spend_size(self, size: int, at: Location) -> None:
        self._spend("max_total_value_size", size, "the size of all values", at)

    def spend_repeats(self, count: int, at: Location) -> None:
        self._spend("max_repeat_items", count, "the number of items that all repeats make", at)

    @contextlib.contextmanager
    def spending_time(self, at: Location) -> Iterator[None]:
        """Count the block's processor time against the limit on the time of all expressions."""
        start = own_time()
        try:
            yield
        finally:
            seconds = own_time() - start
            self._spend("max_total_expression_seconds", seconds, "the time of all expressions", at)

    def _spend(self, limit: str, amount: float, what: str, at: Location) -> None:
        if (totals := (self._root or self)._totals) is not None:
            totals[limit] += amount
            self.limits.enforce(limit, totals[limit], what, at)

    def find(self, reference: str, referrer: str) -> str:
        """Return the key in `files` of the file that `referrer` calls `reference`.

        Raises `InvalidValue`.
        """
        definition, relative = self.definition, names.join(referrer, reference)
        cause = definition.unreadable.get(relative)
        if cause is None:
            for name in names.meanings(reference, referrer, definition.template):
                if name in definition.files:
                    return name
        looked = "" if relative == reference else f" ({relative})"
        raise InvalidValue(
            f"the file {reference!r}{looked} {cause or 'was not found'}", kind="missing file"
        )

    def template(self, name: str) -> Template:
        """Return the parsed template of that name.

        If the file is no template, the root raises `TemplateError`. Any other raises
        `InvalidValue`, so that the fault is reported at the line that refers to it.
        """
        if name not in self._templates:
            with self._parsing:
                if name not in self._templates:
                    self._templates[name] = self._parse_template(name)
        found = self._templates[name]
        if isinstance(found, Template):
            return found
        if name == self.definition.template:
            raise TemplateError(*found)
        raise _unusable(found)

    def shipped(self, name: str, text: str) -> Template:
        """A template that comes with a plugin, not from the user. Raises `TemplateError`."""
        if text not in self._shipped:
            self._shipped[text] = parse_template(text, name, self.limits)
        return self._shipped[text]

    def written(self, text: str, name: str, likely: Iterable[str] = ()) -> Template:
        """Parse a template that the user gives as text. Raises `InvalidValue`.

        If a file has the same text, the template takes that file's name, for line numbers and
        relative paths. The `likely` files are compared first. Otherwise it is called `name`.
        """
        files = self.definition.files
        if file := next((one for one in (*likely, *files) if files.get(one) == text), None):
            return self.template(file)
        if (name, text) not in self._written:
            try:
                with self._parsing:
                    if (name, text) not in self._written:
                        self._written[name, text] = parse_template(text, name, self.limits)
            except LimitExceeded:
                raise
            except TemplateError as error:
                raise _unusable(error.faults) from None
        return self._written[name, text]

    def _parse_template(self, name: str) -> Template | tuple[Fault, ...]:
        text = self.definition.files[name]
        try:
            return parse_template(text, name, self.limits)
        except LimitExceeded:
            raise
        except TemplateError as error:
            faults = error.faults
        try:
            source = document.parse(text, name, self.limits)
        except TemplateError:
            return faults
        if not source:
            return (Fault(Location(name), "the file is empty"),)
        if _is_environment(source):
            return (
                Fault(Location(name), "this is an environment, not a template; give it with -e"),
            )
        # Add the document's warnings, since one about curly quotes may explain the faults.
        return tuple(dict.fromkeys((*faults, *source.warnings)))

    def environment(self, resource_types: Container[str] = ()) -> Environment:
        """Return the root stack's environment, given the plugins' type names.

        Raises `TemplateError` if a file cannot be parsed.
        """
        if self._environment is None:
            definition = self.definition
            documents = [
                (name, document.parse(definition.files[name], name, self.limits))
                for name in definition.environments
            ]
            parameters = self.template(definition.template).parameters
            types = {name: parameter.type for name, parameter in parameters.items()}
            shared = [name for name in definition.environments if name.startswith(names.OPERATOR)]
            shared += definition.global_environments
            self._environment = combine(documents, types, resource_types, shared)
        return self._environment


def _unusable(faults: tuple[Fault, ...]) -> InvalidValue:
    cause = f"the template cannot be used: {'; '.join(map(str, faults))}"
    return InvalidValue(cause, **faults[0].facts)


def _is_environment(source: document.Map) -> bool:
    declared = source.get("parameters")
    entries = declared.values() if isinstance(declared, dict) else ()
    declares = any(isinstance(entry, dict) and "type" in entry for entry in entries)
    own = source.keys() & set(SECTIONS) - {"parameters"}
    return bool(own or source.keys() <= set(SECTIONS)) and not declares
