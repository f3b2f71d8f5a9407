"""An AI agent service for water-supply networks. Every module here is internal: see docs/."""
