"""Types that live in Swift."""
