"""Runs the `heatlite` command for `python -m heatlite`."""

import sys

from heatlite.cli.main import main

sys.exit(main())
