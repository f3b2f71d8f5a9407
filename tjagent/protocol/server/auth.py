"""How a person or a program comes by a token."""

from typing import Literal

from pydantic import Field

from tjagent.protocol.base import Empty, Wire
from tjagent.protocol.server.operation import Operation


class SignIn(Wire):
    code: str = Field(min_length=1, max_length=200, description="From the link's `#code=`")


class SignedIn(Wire):
    user_id: str


class TokenRequest(Wire):
    """Empty from a signed-in browser. A program may also send it as an OAuth form."""

    grant_type: Literal["client_credentials"] | None = None
    client_id: str | None = Field(None, max_length=200, description="Or as HTTP Basic")
    client_secret: str | None = Field(None, max_length=200, repr=False)
    scope: str | None = Field(None, max_length=1000, description="Space-separated; default: all")


class AccessToken(Wire):
    access_token: str = Field(repr=False)
    token_type: str = "Bearer"
    expires_in: int = Field(300, gt=0, description="Seconds")
    scope: str = ""
    user_id: str | None = None


class ProjectName(Wire):
    id: str
    name: str


class Projects(Wire):
    user_id: str
    projects: list[ProjectName]


SIGN_IN = Operation(
    name="sign_in",
    method="POST",
    path="/api/v1/auth/sign-in",
    summary="Trade a link's one-time code for a cookie",
    request=SignIn,
    response=SignedIn,
    access="open",
    relayed=True,
)
TOKEN = Operation(
    name="token",
    method="POST",
    path="/api/v1/auth/token",
    summary="A bearer token, for the cookie or for OAuth client credentials",
    request=TokenRequest,
    response=AccessToken,
    access="open",
    relayed=True,
)
SIGN_OUT = Operation(
    name="sign_out",
    method="POST",
    path="/api/v1/auth/sign-out",
    summary="End the cookie's sign-in",
    request=Empty,
    response=Empty,
    access="open",
    relayed=True,
)
LIST_PROJECTS = Operation(
    name="list_projects",
    method="GET",
    path="/api/v1/projects",
    summary="The projects that the caller may use",
    request=Empty,
    response=Projects,
    access="user",
    relayed=True,
)
