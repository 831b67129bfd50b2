"""Read-only queries on stacks: their status, resources, outputs, attributes and history."""
