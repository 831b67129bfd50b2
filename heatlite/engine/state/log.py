"""Keeps secrets out of the engine's log, and out of the errors that it raises."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import replace

from heatlite.errors import HeatliteError
from heatlite.scheduler import Timeout
from heatlite.template.faults import InvalidValue, TemplateError
from heatlite.template.secrets import Secrets, masked_traceback

LOG = logging.getLogger("heatlite.engine")


@contextlib.contextmanager
def masking_errors(secrets: Secrets) -> Iterator[None]:
    """Mask the secrets in any `HeatliteError` from the block, since a plugin or the cloud may quote
    one."""
    try:
        yield
    except HeatliteError as error:
        error.args = (secrets.mask(str(error)),)
        if isinstance(error, TemplateError):
            error.faults = tuple(replace(f, cause=secrets.mask(f.cause)) for f in error.faults)
        raise


def log_bug(what: str, error: BaseException | None, secrets: Secrets) -> None:
    """Log the masked traceback of an unexpected exception. An expected error is not logged."""
    is_expected = isinstance(error, HeatliteError | InvalidValue | Timeout)
    if isinstance(error, Exception) and not is_expected:
        LOG.error("%s\n%s", secrets.mask(what), masked_traceback(error))
