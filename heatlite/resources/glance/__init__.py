"""Images for servers and volumes."""
