"""The ports of bare metal nodes."""
