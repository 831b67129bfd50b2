"""Types that live in Keystone."""
