"""One Alembic migration for each revision of the store's schema."""
