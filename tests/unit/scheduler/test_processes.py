"""What depends on the state of the process. The tests' own is patched, so these start fresh ones."""

import subprocess
import sys
import textwrap

import testtools


class FreshProcessTest(testtools.TestCase):
    def output(self, program):
        command = [sys.executable, "-c", textwrap.dedent(program)]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
        self.assertEqual((0, ""), (ended.returncode, ended.stderr))
        return ended.stdout.split()

    def test_importing_loads_no_eventlet_and_no_client(self):
        program = """
            import sys
            import heatlite.plugin, heatlite.scheduler
            heatlite.scheduler.TaskRunner(print, "ran")()
            heavy = {"eventlet", "greenlet", "requests", "keystoneauth1", "novaclient", "sqlalchemy"}
            print(*heavy.intersection(sys.modules))
        """
        self.assertEqual(["ran"], self.output(program))

    def test_groups_run_in_an_unpatched_process_and_patch_nothing(self):
        program = """
            import socket, time
            before = socket.socket, time.sleep
            from heatlite.scheduler import PollingTaskGroup, TaskRunner

            def member(name):
                print(name)
                yield
                print(name.upper())

            group = PollingTaskGroup.from_task_with_args(member, "ab")
            TaskRunner(group)()
            by_hand = TaskRunner(group)
            by_hand.start()
            while not by_hand.step():
                time.sleep(0.005)
            print(before == (socket.socket, time.sleep))
        """
        lines = self.output(program)
        self.assertEqual((sorted("abABabAB"), "True"), (sorted(lines[:-1]), lines[-1]))

    def test_after_patching_a_blocked_socket_holds_up_no_other_member(self):
        program = """
            from heatlite.scheduler import PollingTaskGroup, TaskRunner, patch
            patch()
            import socket
            near, far = socket.socketpair()
            near.settimeout(60)
            members = [lambda: print(near.recv(2).decode()), lambda: far.send(b"hi")]
            TaskRunner(PollingTaskGroup(members))()
        """
        self.assertEqual(["hi"], self.output(program))

    def test_a_termination_signal_calls_back_instead_of_raising(self):
        program = """
            import os, signal
            from heatlite.scheduler import TaskRunner, green, sleep
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.getsignal(number)
                runner = TaskRunner(sleep, 600)
                with green.on_termination(runner.cancel):
                    os.kill(os.getpid(), number)
                    runner()
                print(signal.getsignal(number) is before)
        """
        self.assertEqual(["True", "True"], self.output(program))
