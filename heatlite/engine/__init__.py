"""Stacks and operations. `survey` and what it imports load neither SQLAlchemy nor eventlet."""
