"""A second terminal."""

import contextlib
from unittest import mock

from heatlite.cloud.rest import Rest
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


def delayed(method, seconds):
    """Hold the next request with that method back, so that it takes effect that much later."""
    send, pauses = Rest.request, [seconds]

    def request(rest, its_method, *arguments, **options):
        if its_method == method and pauses:
            green.pause(pauses.pop())
        return send(rest, its_method, *arguments, **options)

    return mock.patch.object(Rest, "request", request)
