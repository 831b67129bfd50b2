"""Upgrades the store to revision 0002, which the HTTP service and a shared MariaDB need.

Stacks get a project. The new tables are `documents` (trusts and software configs), `keyring` (the
encryption key in use), `owners` (which engine holds each stack's lock) and `receipts` (whether a
commit took effect although its reply was lost).
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    with op.batch_alter_table("stacks") as stacks:
        stacks.alter_column("live_name", type_=sa.String(320), existing_type=sa.String(255))
        stacks.add_column(sa.Column("project", sa.String(64), nullable=False, server_default=""))
        stacks.add_column(sa.Column("unfinished", sa.Boolean))
    op.create_index("ix_stacks_project", "stacks", ["project"])
    op.create_index("ix_stacks_unfinished", "stacks", ["unfinished"])
    op.create_index("ix_stacks_name", "stacks", ["name"], mysql_length=255)
    op.create_index("ix_resources_physical_id", "resources", ["physical_id"], mysql_length=64)
    with op.batch_alter_table("commands", table_kwargs={"sqlite_autoincrement": True}) as commands:
        commands.alter_column(
            "stack_name", type_=sa.String(320), existing_type=sa.String(255), nullable=False
        )
    with op.batch_alter_table(
        "events", recreate="always", table_kwargs={"sqlite_autoincrement": True}
    ) as events:
        events.add_column(sa.Column("waited_for", sa.Text))
    op.create_table(
        "documents",
        sa.Column("kind", sa.String(32), primary_key=True),
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("project", sa.String(64), nullable=False, index=True),
        sa.Column("lookup", sa.String(255), nullable=False, index=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("sealed", sa.LargeBinary(2**32 - 1), nullable=False),
    )
    op.create_table(
        "keyring",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("sealed", sa.LargeBinary(2**32 - 1), nullable=False),
        sa.Column("resealing", sa.Boolean, nullable=False),
    )
    op.create_table(
        "owners",
        sa.Column("name", sa.String(320), primary_key=True),
        sa.Column("engine", sa.String(64), nullable=False, index=True),
    )
    op.create_table(
        "receipts",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("serial", sa.BigInteger, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
    )
