"""Upgrades the store to revision 0004: the table `files` becomes `blobs`, for any large value.

A blob is stored once, under its digest. `blob_uses` replaces `file_uses`, and also names the
holder: the part of the stack that refers to the blob.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Apply the changes. MariaDB commits each statement, so an earlier attempt may have made some."""
    schema = sa.inspect(op.get_bind())
    if schema.has_table("files"):
        op.rename_table("files", "blobs")
    if not schema.has_table("file_uses"):
        return
    if schema.has_table("blob_uses"):
        op.drop_table("blob_uses")
    op.create_table(
        "blob_uses",
        sa.Column("root_id", sa.String(36), primary_key=True),
        sa.Column("holder", sa.String(36), primary_key=True),
        sa.Column("digest", sa.String(64), primary_key=True),
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_nopad_bin",
    )
    op.create_index("ix_blob_uses_digest", "blob_uses", ["digest", "root_id"])
    op.execute(
        "INSERT INTO blob_uses (root_id, holder, digest) "
        "SELECT root_id, 'definitions', digest FROM file_uses"
    )
    op.drop_table("file_uses")
