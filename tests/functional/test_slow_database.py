"""`heatlite serve` on a MariaDB in which some statements take long."""

import concurrent.futures

from tests import servers
from tests.functional.base import wait_for
from tests.functional.serving import ServingTest

DELAY = {"type": "OS::Heat::Delay", "properties": {"min_wait": 600}}
WAITING = "SELECT id FROM information_schema.processlist WHERE info LIKE 'UPDATE stacks%'"


class SlowDatabaseTest(ServingTest):
    def setUp(self):
        self.server = servers.shared(self, servers.MariaDB)
        super().setUp()
        self.database, url = self.server.new_database()
        self.environment |= {"OS_STORE__DATABASE_URL": url, "OS_STORE__LEASE": "5"}
        self.threads = self.enterContext(concurrent.futures.ThreadPoolExecutor())

    def create(self, name, **resources):
        body = self.new_stack(name)
        body["template"]["resources"] = resources
        reply = self.ask("POST", self.stacks, json=body)
        return reply.headers["Location"].removeprefix(self.url)

    def status(self, path):
        return self.ask("GET", path).json()["stack"]["stack_status"]

    def hold_up_a_delete(self):
        """Have the service wait for a row's lock. Gives the connection that holds it, and the reply."""
        path, rival = self.create("held"), self.enterContext(self.server.connect(self.database))
        wait_for(lambda: self.status(path) == "CREATE_COMPLETE", "the stack")
        rival.begin()
        rival.query(f"SELECT * FROM stacks WHERE id = '{path.rpartition('/')[2]}' FOR UPDATE")
        reply = self.threads.submit(self.ask, "DELETE", path)
        wait_for(lambda: self.server.sql(WAITING), "the service to wait for the lock")
        return rival, reply

    def test_the_heartbeat_and_reads_go_on_although_every_writer_waits(self):
        self.environment["OS_STORE__MAX_TRANSACTIONS"] = "1"
        self.serve()
        running = self.create("running", wait=DELAY)
        (rival, reply), tokens = self.hold_up_a_delete(), set()

        def has_beaten_twice():
            tokens.update(self.server.sql("SELECT token FROM leases", self.database))
            return len(tokens) > 2

        wait_for(has_beaten_twice, "two heartbeats")
        self.assertEqual(("CREATE_IN_PROGRESS", False), (self.status(running), reply.done()))
        rival.rollback()
        self.assertEqual(204, reply.result().status_code)

    def test_other_stacks_are_built_meanwhile_and_each_name_is_taken_once(self):
        self.serve()
        rival, reply = self.hold_up_a_delete()
        bodies = [self.new_stack(name) for name in "aabbab"]
        replies = self.threads.map(lambda body: self.ask("POST", self.stacks, json=body), bodies)
        self.assertEqual([201] * 2 + [409] * 4, sorted(one.status_code for one in replies))
        self.assertFalse(reply.done())
        rival.rollback()
        self.assertEqual(204, reply.result().status_code)
        wait_for(lambda: not self.server.sql("SELECT * FROM owners", self.database), "no owner")
