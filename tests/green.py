"""Importing this makes sockets and threads green, as the command does when it starts."""

import os

from heatlite.scheduler import patch

# Those of unrelated packages, such as trio's, cannot be imported once sockets are green.
os.environ.setdefault("HYPOTHESIS_NO_PLUGINS", "1")
patch()
