"""Types that live in Cinder."""
