"""The engine's settings, and the services (store, cloud, plugins) that every operation uses."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from heatlite.cloud.cloud import Cloud
from heatlite.engine.evaluate.concealment import Concealment
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.host import NodeHost
from heatlite.engine.evaluate.signal_service import SignalService
from heatlite.engine.state.tree import Tree
from heatlite.option import option
from heatlite.plugin.registry import Registry
from heatlite.store.operation import OperationRecord
from heatlite.store.records import Stack
from heatlite.template.definition import Library
from heatlite.template.limits import Limits

if TYPE_CHECKING:
    from heatlite.store.store import Store


@dataclass(frozen=True)
class EngineSettings:
    """The engine's configuration options."""

    stack_timeout: float = option(
        60.0, "Minutes for an operation that names no timeout.", minimum=0.001
    )
    grace_period: float = option(
        240.0, "Seconds that work under way may go on after a failure or a cancel.", minimum=0
    )
    events_kept: int = option(
        1000, "Events of earlier operations that a stack keeps when a new one begins.", minimum=0
    )
    revisions_kept: int = option(
        100,
        "Revisions that a stack keeps in its history. It keeps as many again of those that signals make.",
        minimum=1,
    )


@dataclass(frozen=True)
class EngineServices:
    """The store, cloud, plugins and settings of one engine, bundled to be passed around."""

    store: "Store"
    cloud: Cloud
    registry: Registry
    limits: Limits
    settings: EngineSettings
    signal_service: SignalService
    #: Only for an engine that makes one plan, for someone who may see no secret.
    concealment: Concealment | None = None

    def context(self, tree: Tree, operation: OperationRecord | None = None) -> EvaluationContext:
        """Return a context for evaluating the tree's templates, in which plugins can only read."""
        return EvaluationContext(
            tree,
            self.registry,
            self.limits,
            self.cloud,
            make_host=NodeHost,
            operation=operation or OperationRecord(),
            signal_service=self.signal_service,
            store=self.store,
            concealment=self.concealment,
        )

    def connect(self, tree: Tree) -> None:
        """Prepare the cloud for a command: drop cached look-ups, and refuse any cloud but the stack's."""
        self.cloud.forget(tree.root.name)
        self.context(tree).check_cloud()


def offline_context(library: Library, registry: Registry, limits: Limits) -> EvaluationContext:
    """A context with no stored stack, no cloud and no need for values, as validation has."""
    context = EvaluationContext(Tree(Stack(name="stack")), registry, limits, None, NodeHost)
    context.library, context.values_optional = library, True
    return context
