"""A fast path for signals that a resource only records, such as those to a wait condition handle.

It loads only the records that it needs, and not the whole stack.
"""

import contextlib
import json
from typing import Any

from heatlite.engine.apply.inbox import may_change_stack
from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.operation import Operation
from heatlite.engine.apply.stopping import StopController
from heatlite.engine.evaluate.scope import Node, stored_node
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.state.partial_tree import PartialTree
from heatlite.errors import HeatliteError
from heatlite.scheduler import Task
from heatlite.store.operation import OperationRecord
from heatlite.store.records import IN_PROGRESS, Command, Row
from heatlite.template.faults import InvalidValue
from heatlite.template.values import same


def are_record_only(services: EngineServices, tree: PartialTree, signals: list[Command]) -> bool:
    """Return whether the fast path will do: no signal may change the stack, and no work is unfinished."""
    root = tree.root
    has_errors = any(output["error"] for output in root.outputs.values())
    if root.status == IN_PROGRESS or root.signalled or root.unopened or has_errors:
        return False
    with contextlib.suppress(HeatliteError, InvalidValue):
        rows = [tree.find(signal.arguments["path"]) for signal in signals]
        return not any(may_change_stack(services.registry.plugin(row.plugin)) for row in rows)
    return False


class SignalRecorder:
    """The operation that delivers signals which change no stack.

    Any other signal is left for later. `inbox.has_new_signals` is set only if a signal has changed an
    attribute that the template reads, which are the attributes that a resource's row stores. The
    caller must then resolve the outputs again.
    """

    def __init__(self, services: EngineServices, journal: Journal, tree: PartialTree) -> None:
        record = OperationRecord(kind="signal")
        self.stop = StopController(journal, record, None, services.settings.grace_period)
        self._operation, self._tree = Operation(services, journal, record, self.stop), tree
        self.inbox = self._operation.inbox
        self.inbox.record_signal = self._deliver

    def __call__(self) -> None:
        """Handle what is pending, and what arrives meanwhile."""
        self._operation.handle_signals()

    def _deliver(self, node: Node, signal: Command) -> Task:
        yield from node.resource.signal(signal.arguments["details"])
        node.touch()
        # A wait condition's attributes show the signals to its handle.
        others = (row for row in self._tree.dependants(node.row) if row.attributes)
        if self._has_changed(node.row) or any(map(self._has_changed, filter(self._waits, others))):
            node.forget_attributes()
            self.inbox.announce()

    def _waits(self, row: Row) -> bool:
        with contextlib.suppress(InvalidValue):
            return self._operation.services.registry.plugin(row.plugin).handles("wait_again")
        return False

    def _has_changed(self, row: Row) -> bool:
        """Return whether any of the row's stored attributes has another value now, or cannot be read."""
        resource = stored_node(self._operation.context, row).resource

        def read(key: str) -> Any:
            return json.loads(json.dumps(resource.attribute(*json.loads(key)), default=str))

        try:
            return not all(same(value, read(key)) for key, value in list(row.attributes.items()))
        except Exception:
            # The error will appear in the outputs.
            return True
