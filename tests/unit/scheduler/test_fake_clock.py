"""What a test sees on the fake clock does not depend on the machine."""

import mock
import testtools

from heatlite.scheduler import FakeClock, green


class FakeClockTest(testtools.TestCase):
    def order_of_waking(self, uptime, delay):
        def sleeper(number):
            green.pause(delay)
            woken.append(number)

        woken = []
        with mock.patch("time.monotonic", return_value=uptime):
            clock = FakeClock()
        with clock:
            for number in range(50):
                green.spawn(sleeper, number)
            green.pause(delay + 1)
        return woken

    def test_equal_waits_end_in_order_however_long_the_machine_has_been_up(self):
        for uptime in (0, 60, 1020, 4000, 2**16 - 1, 2**22 - 1):
            for delay in (0.3, 5, 3600):
                self.assertEqual(list(range(50)), self.order_of_waking(uptime, delay), uptime)
