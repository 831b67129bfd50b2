"""A second terminal."""

import contextlib

from heatlite.scheduler import green


@contextlib.contextmanager
def meanwhile(command):
    """Run it on another green thread during the block. Afterwards the list holds its result."""
    results, ended = [], green.event()

    def run():
        try:
            results.append(command())
        except BaseException as error:
            ended.send_exception(error)
        else:
            ended.send()

    green.spawn(run)
    try:
        yield results
    finally:
        ended.wait()
