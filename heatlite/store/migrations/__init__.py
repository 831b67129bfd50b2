"""The Alembic migrations that upgrade the store's schema. What a released one does is never changed."""
