"""The analyses of a project's model, as jobs for the workers, and the store of their runs."""
