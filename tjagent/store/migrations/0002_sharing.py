"""Sessions that are shared with their project."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("sessions", sa.Column("share_id", sa.Text))
    op.create_index("sessions_by_share", "sessions", ["realm", "project_id", "share_id"])
