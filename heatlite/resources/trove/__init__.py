"""Database servers and clusters that Trove runs."""
