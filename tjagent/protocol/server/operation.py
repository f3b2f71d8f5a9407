"""One row of the Server's contract."""

from typing import Generic, Literal, TypeVar

import attrs
from pydantic import BaseModel

Request = TypeVar("Request", bound=BaseModel)
Response = TypeVar("Response", bound=BaseModel)

# A caller that accepts this may get lines of {"progress": text}, then one of {"result": answer}
# or {"error": {"status", "code", "message"}}. A Server may always answer with plain JSON instead.
PROGRESS_MEDIA_TYPE = "application/x-ndjson"


@attrs.frozen(kw_only=True)
class Operation(Generic[Request, Response]):
    """Request fields fill the path's `{names}`; the rest are the query of a GET, else the body."""

    name: str
    method: Literal["GET", "POST"]
    path: str
    summary: str
    request: type[Request]
    response: type[Response]
    scope: str | None = None
    # What the caller shows: a token and X-Project-Id, a token alone, or (token routes) neither.
    access: Literal["project", "user", "open"] = "project"
    # Whether the agent passes it on for the page, at this same path.
    relayed: bool = False
    # Whether the answer is an SSE stream, with one `response` in each frame.
    streams: bool = False
