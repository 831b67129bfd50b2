"""An event keeps the cause of a failure as data, for the API's wording."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    # MariaDB commits the statement, so an earlier attempt may have added the column.
    if "cause" in {column["name"] for column in sa.inspect(op.get_bind()).get_columns("events")}:
        return
    op.add_column("events", sa.Column("cause", sa.Text().with_variant(sa.Text(2**24), "mysql")))
