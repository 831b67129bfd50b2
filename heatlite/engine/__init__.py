"""The engine, which plans and applies changes to stacks.

This module exports all that `api`, `cli` and `testing` may import of it.

Importing it loads neither SQLAlchemy nor eventlet. Each package imports only from those before it:
`state`, `evaluate`, `plan`, `apply`, `signals`, and then `migrate` and `query`.
"""

from heatlite.engine.apply.inbox import may_change_stack
from heatlite.engine.apply.journal import shortened
from heatlite.engine.engine import Engine
from heatlite.engine.evaluate.concealment import Concealment
from heatlite.engine.evaluate.outputs import resolve_outputs
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.evaluate.services import EngineSettings
from heatlite.engine.evaluate.signal_service import GuestHost, SignalService, SimulatedSignals
from heatlite.engine.migrate import transfer
from heatlite.engine.migrate.agents import AGENT_MOVED, Destination, heats_secret, heats_user
from heatlite.engine.migrate.discovery import Discovery
from heatlite.engine.nested_update import nested_definition
from heatlite.engine.plan.consent import UNATTENDED, Requester
from heatlite.engine.plan.describe import Change, Plan
from heatlite.engine.plan.drift import Drift
from heatlite.engine.plan.json_form import drift_as_json, plan_as_json
from heatlite.engine.plan.moves import Moves, parse_moves
from heatlite.engine.plan.planner import find_faults, validate_offline
from heatlite.engine.plan.request import Request, RunOptions, UserRequest
from heatlite.engine.plan.saved import request_of
from heatlite.engine.plan.step import Action, Detail
from heatlite.engine.query.details import (
    Imported,
    ResourceDetails,
    ResourceSummary,
    Result,
    StackDetails,
    StackSummary,
)
from heatlite.engine.query.group_templates import group_template
from heatlite.engine.query.history import RevisionView
from heatlite.engine.query.inspection import Inspection
from heatlite.engine.query.views import StackView, Views
from heatlite.engine.recovery import give_up, resume
from heatlite.engine.session import Outcome
from heatlite.engine.signals.sending import SignalRefused
from heatlite.engine.stacks import Stacks
from heatlite.engine.state.address import Address
from heatlite.engine.state.loading import NoSuchStack, latest_definition
from heatlite.engine.state.lock import SIGNAL, TAKE_OVER, Superseded
from heatlite.engine.state.partial_tree import PartialTree
from heatlite.engine.state.preconditions import Busy, check_name, check_readable
from heatlite.engine.state.tree import Tree

__all__ = [
    "AGENT_MOVED",
    "SIGNAL",
    "TAKE_OVER",
    "UNATTENDED",
    "Action",
    "Address",
    "Busy",
    "Change",
    "Concealment",
    "Destination",
    "Detail",
    "Discovery",
    "Drift",
    "Engine",
    "EngineSettings",
    "GuestHost",
    "Imported",
    "Inspection",
    "Moves",
    "NoSuchStack",
    "Node",
    "Outcome",
    "PartialTree",
    "Plan",
    "Request",
    "Requester",
    "ResourceDetails",
    "ResourceSummary",
    "Result",
    "RevisionView",
    "RunOptions",
    "Scope",
    "SignalRefused",
    "SignalService",
    "SimulatedSignals",
    "StackDetails",
    "StackSummary",
    "StackView",
    "Stacks",
    "Superseded",
    "Tree",
    "UserRequest",
    "Views",
    "check_name",
    "check_readable",
    "drift_as_json",
    "find_faults",
    "give_up",
    "group_template",
    "heats_secret",
    "heats_user",
    "latest_definition",
    "may_change_stack",
    "nested_definition",
    "parse_moves",
    "plan_as_json",
    "request_of",
    "resolve_outputs",
    "resume",
    "shortened",
    "transfer",
    "validate_offline",
]
