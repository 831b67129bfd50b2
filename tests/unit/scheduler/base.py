"""A fake clock, a log of what happened when, and a count of the green threads that are alive."""

import eventlet
import mock
import testtools

from heatlite.scheduler import FakeClock, sleep


class Boom(Exception):
    pass


class Fatal(BaseException):
    pass


class ThreadCount:
    """Within its `with` block, watches eventlet start green threads."""

    def __init__(self):
        self.alive = self.most = 0
        self._spawn = eventlet.spawn_n
        self._patch = mock.patch("eventlet.spawn_n", self._counted)

    def _counted(self, function, *args):
        def run():
            try:
                function(*args)
            finally:
                self.alive -= 1

        self.alive += 1
        self.most = max(self.most, self.alive)
        self._spawn(run)

    def __enter__(self):
        self._patch.start()
        return self

    def __exit__(self, *exception):
        self._patch.stop()


class SchedulerTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.clock = self.enterContext(FakeClock())
        self.threads = self.enterContext(ThreadCount())
        self.addCleanup(lambda: self.assertEqual(0, self.threads.alive, "green threads are left"))
        self.log = {}

    @property
    def time(self):
        return round(self.clock.elapsed, 3)

    def note(self, what):
        self.assertNotIn(what, self.log)
        self.log[what] = self.time

    def work(self, name, seconds, error=None):
        """A task that waits, and logs how it ended."""
        self.note(f"{name} started")
        try:
            yield from sleep(seconds)
        except GeneratorExit:
            self.note(f"{name} cancelled")
            raise
        if error is not None:
            raise error
        self.note(f"{name} ended")

    def job(self, *args):
        return lambda: self.work(*args)

    def slow_call(self, seconds):
        """Blocks its thread, as an HTTP call does."""
        eventlet.sleep(seconds)

    def later(self, seconds, function):
        self.addCleanup(eventlet.spawn_after(seconds, function).wait)
