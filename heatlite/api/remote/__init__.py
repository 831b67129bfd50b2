"""The service's side of `heatlite COMMAND --remote`: it serves the methods of the engine's `Stacks`."""
