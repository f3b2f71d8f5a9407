"""The agent's instructions, and the check of what it then says."""
