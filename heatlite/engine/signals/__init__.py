"""Sends signals to resources, and handles them while no other operation is running on the stack."""
