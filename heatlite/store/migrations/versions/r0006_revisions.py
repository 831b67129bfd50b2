"""Upgrades the store to revision 0006: adds the table `revisions`, for `heatlite history`.

It has a row for each change to a stack. An existing stack's history begins with its next change.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    # MariaDB commits the statement, so an earlier attempt may have made the table.
    if sa.inspect(op.get_bind()).has_table("revisions"):
        return
    op.create_table(
        "revisions",
        sa.Column("root_id", sa.String(36), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("definition", sa.String(64)),
        sa.Column("sealed", sa.LargeBinary(2**32 - 1), nullable=False),
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_nopad_bin",
    )
