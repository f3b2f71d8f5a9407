"""The client for the TJWater Server: a utility's, or the embedded one."""

from tjagent.tjwater.client import Credential, ServerClient, open_client

__all__ = ["Credential", "ServerClient", "open_client"]
