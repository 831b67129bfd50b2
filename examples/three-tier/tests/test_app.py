"""Builds the application on a simulated cloud. It needs no login and takes no time to wait."""

import unittest
from pathlib import Path

from heatlite.testing import Lab

ROOT = Path(__file__).parents[1]
APP, DEV, PROD = ROOT / "app.yaml", ROOT / "environments/dev.yaml", ROOT / "environments/prod.yaml"


class AppTest(unittest.TestCase):
    def setUp(self):
        self.lab = self.enterContext(Lab(invent=True))

    def test_production_has_three_web_servers_that_know_the_database(self):
        stack = self.lab.apply(APP, environment=PROD)
        self.assertFalse(stack.failed, stack.record.reason)
        database = self.lab.resource("database.server").attributes["first_address"]
        for number in range(3):
            server = self.lab.resource(f"web.{number}.server")
            self.assertEqual(database, server.properties["metadata"]["database"])

    def test_growing_adds_a_server_and_replaces_nothing(self):
        self.lab.apply(APP, environment=DEV)
        plan = self.lab.plan(APP, environment=DEV, parameters={"web_servers": 2})
        actions = {change.path: change.action.value for change in plan.changes}
        self.assertEqual("create", actions["web.1.server"])
        self.assertLessEqual(set(actions.values()), {"create", "update"})

    def test_a_delete_leaves_only_a_backup_of_the_data(self):
        self.lab.apply(APP, environment=DEV)
        self.lab.delete()
        self.assertEqual(["backups"], list(self.lab.leaks()))
