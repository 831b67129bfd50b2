"""A rollback ends the same way whether or not the service dies in it."""

import itertools

from tests.integration.api.base import hot
from tests.integration.api.test_restarts import FAILING, CrashingTest, disk


class CrashedRollbackTest(CrashingTest):
    def test_on_a_protected_stack_at_any_step(self):
        resources = FAILING["template"]["resources"] | {"kept": disk(1)}
        body = {"template": hot(resources), "disable_rollback": False}
        for step in itertools.count(0, 2):
            url = self.demo.create(hot({"kept": disk(1)}))
            self.service.engine(self.demo.project, None).protect("test")
            has_crashed = self.crashing(step, "PUT", url, body, ["ROLLBACK_COMPLETE"], [1])
            self.service.engine(self.demo.project, None).protect("test", is_on=False)
            self.demo.delete(url)
            if not has_crashed:
                break
        self.assertGreater(step, 8)
