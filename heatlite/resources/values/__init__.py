"""Types that hold a value or only take time, and make nothing in the cloud."""
