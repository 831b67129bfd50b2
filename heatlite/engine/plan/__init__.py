"""Planning: works out the steps that an operation would take, and whether they are allowed."""
