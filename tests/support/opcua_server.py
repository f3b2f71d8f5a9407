"""An OPC UA server that writes the rows of each line that it is given, and keeps their history."""

import asyncio
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from asyncua import Server, ua


async def serve(port, journal):
    server = Server()
    await server.init()
    server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    await server.register_namespace("urn:plant")
    node = await server.nodes.objects.add_variable("ns=2;s=P_J2", "2:P_J2", 0.0)
    await node.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(True))
    history = server.iserver.history_manager.storage
    await history.new_historized_node(node.nodeid, None)

    async def write(line):
        for _, time, value in json.loads(line):
            status = ua.StatusCode(ua.StatusCodes.BadSensorFailure if value is None else 0)
            at = datetime.fromtimestamp(time, UTC)
            data = ua.DataValue(ua.Variant(float(value or 0)), status, SourceTimestamp=at)
            await history.save_node_value(node.nodeid, data)
            await server.write_attribute_value(node.nodeid, data)

    with journal.open("a+", buffering=1) as kept:
        kept.seek(0)
        waiting = ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData)
        await server.write_attribute_value(node.nodeid, ua.DataValue(ua.Variant(0.0), waiting))
        for line in kept.readlines():
            await write(line)
        async with server:
            print("ready", flush=True)
            while line := await asyncio.to_thread(sys.stdin.readline):
                kept.write(line)
                await write(line)
                print("written", flush=True)


asyncio.run(serve(sys.argv[1], Path(sys.argv[2])))
