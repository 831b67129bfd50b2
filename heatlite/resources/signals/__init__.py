"""Wait conditions, their handles, and the credentials with which guests signal."""
