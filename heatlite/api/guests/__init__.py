"""What the service does for the programs inside servers, and for alarms."""
