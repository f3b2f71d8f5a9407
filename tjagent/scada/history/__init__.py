"""Every reading that has arrived, kept for good in a database, and served from columns."""
