"""Types that live in Nova."""
