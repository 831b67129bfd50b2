"""The engine's `Stacks` across a network: the protocol, and the client that `--remote` uses."""
