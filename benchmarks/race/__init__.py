"""heatlite beside Heat, OpenTofu and the floor, on a real cloud."""
