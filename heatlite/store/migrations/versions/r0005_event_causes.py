"""Upgrades the store to revision 0005: adds the column `cause` to `events`.

It holds a failure as data, from which the API words the message as Heat does.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    # MariaDB commits the statement, so an earlier attempt may have added the column.
    if "cause" in {column["name"] for column in sa.inspect(op.get_bind()).get_columns("events")}:
        return
    op.add_column("events", sa.Column("cause", sa.Text().with_variant(sa.Text(2**24), "mysql")))
