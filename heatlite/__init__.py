"""An orchestration engine for OpenStack.

The public Python interface is `heatlite.scheduler`, `heatlite.plugin` and `heatlite.testing`.
"""
