"""Wait conditions and their handles."""
