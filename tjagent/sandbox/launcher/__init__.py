"""The processes between the service and a command. They import only the standard library.

    service ── zygote ── keeper ── bash and its children: one process group, confined

The zygote starts once and forks a keeper for each command, which is much quicker than starting
Python. The keeper stays outside the sandbox, and kills the group when its line to the service
closes, whether the service closed it or died.
"""
