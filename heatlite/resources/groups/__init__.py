"""Groups of like resources, and what scales them."""
