"""The first format. An empty database is given its tables directly."""

revision = "0001"
down_revision = None


def upgrade() -> None:
    pass
