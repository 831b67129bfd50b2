"""The commands and their flags. A command names its handler, which is imported only if it runs."""
