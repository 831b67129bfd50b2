"""Collects the errors and warnings (faults) found in a template, so that users get them all at once."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.template.faults import Fault, InvalidValue, LimitExceeded, Location, TemplateError
from heatlite.template.schema import Check
from heatlite.template.secrets import Secrets


@dataclass
class Diagnostics:
    """The errors and warnings found so far, and the custom constraints that still need a cloud."""

    faults: list[Fault] = field(default_factory=list)
    checks: list[tuple[str | None, Check]] = field(default_factory=list)

    def raise_errors(self) -> None:
        if errors := [fault for fault in self.faults if not fault.warning]:
            raise TemplateError(*dict.fromkeys(errors))

    def masked(self, secrets: Secrets) -> list[Fault]:
        """Return the faults with secrets masked, in the order of files and lines.

        A fault that several members of a group share is listed once.
        """
        errors = {(f.location, f.cause) for f in self.faults if not f.warning}
        masked = (
            replace(fault, cause=secrets.mask(fault.cause), facts=_masked(fault.facts, secrets))
            for fault in dict.fromkeys(self.faults)
            if not (fault.warning and (fault.location, fault.cause) in errors)
        )
        return sorted(dict.fromkeys(masked), key=lambda fault: fault.location)

    def add(self, location: Location, cause: object, warning: bool = False) -> None:
        self.faults.append(Fault(location, str(cause), warning))

    def add_refusal(self, node: Node, error: InvalidValue) -> None:
        self.add(node.definition.locate("properties", *error.path), f"{node.path}: {error}")

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Catch a `TemplateError` and keep its faults. An exceeded limit is still raised."""
        try:
            yield
        except LimitExceeded:
            raise
        except TemplateError as error:
            self.faults += error.faults

    def add_checks(self, scope: Scope, checks: Sequence[Check]) -> None:
        """Run the constraints that need no cloud, and keep the others."""
        for check in checks:
            try:
                constraint = scope.context.registry.constraint(check.constraint)
                if constraint.service is None:
                    constraint.check(check.value)
                else:
                    self.checks.append((scope.region, check))
            except ValueError as error:
                hidden = scope.context.secrets.within(check.value)
                cause = f"the value does not pass {check.constraint}" if hidden else str(error)
                self.add(check.location, f"{check.subject}: {cause}")


def _masked(facts: dict[str, str], secrets: Secrets) -> dict[str, str]:
    return {key: text if key == "kind" else secrets.mask(text) for key, text in facts.items()}
