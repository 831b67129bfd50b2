"""Message queues, and their subscribers."""
