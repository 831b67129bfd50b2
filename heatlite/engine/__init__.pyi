from .apply.inbox import may_change_stack
from .apply.journal import shortened
from .engine import Engine
from .evaluate.concealment import Concealment
from .evaluate.outputs import resolve_outputs
from .evaluate.scope import Node, Scope
from .evaluate.services import EngineSettings
from .evaluate.signal_service import GuestHost, SignalService, SimulatedSignals
from .migrate.agents import AGENT_MOVED, Destination, heat_agent_secret, heat_agent_user
from .migrate.discovery import Discovery
from .migrate.transfer import export, ranks_environments, read_takeovers
from .nested_update import nested_definition
from .plan.consent import UNATTENDED, Requester
from .plan.describe import Change, Plan
from .plan.drift import Drift
from .plan.json_form import drift_as_json, plan_as_json
from .plan.moves import Moves, parse_moves
from .plan.planner import find_faults, validate_offline
from .plan.request import Request, RunOptions, UserRequest
from .plan.saved import request_of
from .plan.step import Action, Detail
from .query.details import (
    Imported,
    ResourceDetails,
    ResourceSummary,
    Result,
    StackDetails,
    StackSummary,
)
from .query.group_templates import group_template
from .query.history import RevisionView
from .query.inspection import Inspection
from .query.reader import StackReader
from .query.views import StackView, Views
from .recovery import give_up, resume
from .session import Outcome
from .signals.sending import SignalRefused
from .stacks import Stacks
from .state.address import Address
from .state.definitions import latest_definition
from .state.loading import NoSuchStack
from .state.lock import SIGNAL, TAKE_OVER, Superseded
from .state.partial_tree import PartialTree
from .state.preconditions import Busy, check_name, check_readable
from .state.tree import Tree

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
    "StackReader",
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
    "export",
    "find_faults",
    "give_up",
    "group_template",
    "heat_agent_secret",
    "heat_agent_user",
    "latest_definition",
    "may_change_stack",
    "nested_definition",
    "parse_moves",
    "plan_as_json",
    "ranks_environments",
    "read_takeovers",
    "request_of",
    "resolve_outputs",
    "resume",
    "shortened",
    "validate_offline",
]
