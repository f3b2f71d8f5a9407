"""The routes, authentication, the tool bridge, and one encoder for each wire format."""
