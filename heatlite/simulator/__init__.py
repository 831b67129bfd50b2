"""A fake OpenStack, for the real clients. It imports nothing from the rest of heatlite."""
