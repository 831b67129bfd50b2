"""Types that live in Neutron."""
