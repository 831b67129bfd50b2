"""Types that live in Glance."""
