"""A connector's process: runs one module's `deliveries`, a step for each message."""

import importlib
import pickle
import sys

from tjagent.server.worker import LENGTH, die_with_the_service, framed


def main() -> None:
    die_with_the_service()
    channel = int(sys.argv[1])
    with open(channel, "rb") as orders, open(channel, "wb", closefd=False) as replies:

        def order() -> tuple[str, object]:
            module, value = pickle.loads(orders.read(*LENGTH.unpack(orders.read(LENGTH.size))))
            return module, value

        try:
            module, brief = order()
            deliveries, answer = importlib.import_module(module).deliveries(brief), None
            while True:
                replies.write(framed("delivery", deliveries.send(answer)))
                replies.flush()
                answer = order()[1]
        except Exception as error:  # Every driver has its own, and all mean the same to us.
            cause = getattr(error, "orig", None) or error
            replies.write(framed("loss", str(cause).partition("\n")[0] or type(cause).__name__))
