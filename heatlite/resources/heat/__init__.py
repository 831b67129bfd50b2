"""Types that live in the engine alone."""
