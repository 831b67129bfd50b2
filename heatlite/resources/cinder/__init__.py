"""Block storage volumes, their attachments to servers, and their types."""
