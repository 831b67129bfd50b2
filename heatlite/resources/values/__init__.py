"""Types that hold or compute a value, or only take time, and make nothing in the cloud."""
