"""The engine's facade. `__init__.pyi` lists all that `api`, `cli` and `testing` may import from it.

Each name is loaded on first use, so a command that only reads stacks does not import the planner.
Each package imports only from those before it: `state`, `evaluate`, `plan`, `apply`, `signals`, and
then `migrate` and `query`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
