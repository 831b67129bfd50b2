"""Programs that are built on Heat, each run unmodified against heatlite by a tox environment that
installs it."""
