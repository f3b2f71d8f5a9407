"""What the models of other people's chat protocols share."""

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from tjagent.protocol.base import Wire

MAX_MESSAGES = 20_000
MAX_PARTS = 2000


class Foreign(Wire):
    """These clients resend the whole conversation. What we ignore of it must never be refused."""

    model_config = ConfigDict(alias_generator=to_camel)
