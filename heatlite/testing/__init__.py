"""Fixtures for the tests of plugins: a simulated cloud, a fake clock, and an engine on both."""

from heatlite.scheduler import FakeClock
from heatlite.testing.crashes import Crash
from heatlite.testing.lab import Lab
from heatlite.testing.lifecycle import check_lifecycle

__all__ = ["Crash", "FakeClock", "Lab", "check_lifecycle"]
