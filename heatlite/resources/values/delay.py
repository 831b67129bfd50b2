"""The resource type OS::Heat::Delay, which only takes time."""

import random
from typing import Any

from heatlite.plugin import InvalidValue, Resource, Schema, prop
from heatlite.scheduler import Task, sleep, wall_time


class Delay(Resource):
    """Waits for a time, and so holds back what depends on it.

    After a crash it waits only for the time that is left. It fails at once if the operation would
    time out first.
    """

    resumable = True

    class Properties(Schema):
        min_wait: float = prop("Seconds to wait at least.", default=0, min=0, update=True)
        max_jitter: float = prop("Most seconds to add at random.", default=0, min=0, update=True)
        jitter_multiplier: float = prop(
            "A factor for max_jitter, such as the size of a group.", default=1.0, min=0, update=True
        )
        actions: list[Any] = prop(
            "The actions that take this time.",
            default=["CREATE"],
            choices=("CREATE", "DELETE", "SUSPEND", "RESUME"),
            update=True,
        )

    def handle_create(self) -> Task:
        self.handle_adopt()
        return self._wait("CREATE")

    def handle_adopt(self) -> None:
        # Store the waits, since a delete may have to run without the properties.
        props = self.props
        longest = props.min_wait + props.max_jitter * props.jitter_multiplier
        self.remember("waits", {action: [props.min_wait, longest] for action in props.actions})

    def handle_update(self, before: Any, changed: set[str]) -> None:
        self.handle_adopt()

    def handle_delete(self) -> Task:
        if self.host.created:
            yield from self._wait("DELETE")

    def handle_suspend(self) -> Task:
        return self._wait("SUSPEND")

    def handle_resume(self) -> Task:
        return self._wait("RESUME")

    def _wait(self, action: str) -> Task:
        # The end is stored by the wall clock, so that after a crash only the rest is waited for.
        shortest, longest = self.recall("waits").get(action, (0, 0))
        if self.recall("action") != action:
            self.remember("until", wall_time() + random.uniform(shortest, longest))
            self.remember("action", action)
        elif self.recall("until") > wall_time() + longest:
            # The clock was set back.
            self.remember("until", wall_time() + longest)
        left = self.recall("until") - wall_time()
        if left > self.host.time_left:
            limit = f"the stack times out in {self.host.time_left:.0f} s"
            raise InvalidValue(f"the delay takes {left:.0f} s, but {limit}")
        yield from sleep(left)
        self.remember("action", None)
