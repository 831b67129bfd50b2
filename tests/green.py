"""Importing this makes sockets and threads green and collects less often, as the command does."""

import gc
import os

from heatlite.scheduler import patch

# Those of unrelated packages, such as trio's, cannot be imported once sockets are green.
os.environ.setdefault("HYPOTHESIS_NO_PLUGINS", "1")
patch()
gc.set_threshold(50_000, 30)
