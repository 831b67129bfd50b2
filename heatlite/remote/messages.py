"""The messages between a `--remote` client and the service about an operation: notices and answers.

A notice is a warning, an event, a question or a result. The service keeps nothing between the calls
that lead up to an operation. When it needs an answer, it ends the call with a question as its last
notice, and the client calls again with the answer.
"""

import uuid
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from heatlite.engine import Drift, Plan
from heatlite.errors import HeatliteError, Refused
from heatlite.store.records import Event
from heatlite.template.faults import Fault, TemplateError

Ticket = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


@dataclass
class Answers:
    """What the user has answered so far. In a remote call it takes the place of the `requester`."""

    #: A random name for the operation. The client chooses it, so that it can stop it at any moment.
    ticket: Ticket = field(default_factory=lambda: uuid.uuid4().hex)
    #: Whether the user agrees to any plan, as with `--yes`.
    agrees_to_all: bool = False
    #: The `consent_keys` of each plan that the user has agreed to, and the `key` of data they saved.
    agreed: list[str] = field(default_factory=list)
    hidden_values: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Warned:
    """A warning to show the user."""

    message: str
    kind: Literal["warning"] = "warning"


@dataclass(frozen=True)
class Drifted:
    """The drift that an apply has found."""

    found: list[Drift]
    kind: Literal["drift"] = "drift"


@dataclass(frozen=True)
class Planned:
    """A plan that needs consent. It is a question, unless the user agrees to all."""

    plan: Plan
    kind: Literal["plan"] = "plan"


@dataclass(frozen=True)
class SaveFirst:
    """A question: the stack is abandoned only once the client has saved this data."""

    data: dict[str, Any]
    key: str
    kind: Literal["save"] = "save"


@dataclass(frozen=True)
class ValuesNeeded:
    """A question: the values of the parameters that Heat hides."""

    names: list[str]
    kind: Literal["values"] = "values"


@dataclass(frozen=True)
class Began:
    """Things are being changed from here on."""

    kind: Literal["began"] = "began"


@dataclass(frozen=True)
class Happened:
    """An event of the operation."""

    event: Event
    kind: Literal["event"] = "event"


@dataclass(frozen=True)
class Returned:
    """The method has ended with its result."""

    result: Any
    kind: Literal["result"] = "result"


@dataclass(frozen=True)
class Raised:
    """The method has ended with an error. If it is `refused`, nothing was changed."""

    message: str
    refused: bool = False
    faults: tuple[Fault, ...] = ()
    kind: Literal["error"] = "error"

    def as_error(self) -> HeatliteError:
        if self.faults:
            return TemplateError(*self.faults)
        return (Refused if self.refused else HeatliteError)(self.message)


Notice = Annotated[
    Warned | Drifted | Planned | SaveFirst | ValuesNeeded | Began | Happened | Returned | Raised,
    Field(discriminator="kind"),
]


@dataclass(frozen=True)
class Position:
    """A place in an operation's transcript, the stored list of its notices."""

    ticket: Ticket
    part: Annotated[int, Field(ge=0, lt=2**31)] = 0


@dataclass(frozen=True)
class Progress:
    """The notices in one reply.

    If the operation goes on, `next` is the position to ask for more from.
    """

    notices: list[Notice]
    next: Position | None = None
