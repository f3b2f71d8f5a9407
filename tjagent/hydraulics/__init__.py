"""The analyses. They know nothing of HTTP, language models or runs, and run in workers."""
