"""The shell in real runs: the service, OpenCode and the kernel, with the scripted model."""

import io
import json
import os
import shlex
from contextlib import asynccontextmanager

import trio
from PIL import Image

from tests.sandbox.processes import new_sleep, parent_of, running, wait_for_end
from tests.support.model import Call
from tests.support.stack import running_stack, tiny_project

QUERY = {"source": "scada_history", "device_ids": ["F_R1", "F_R2", "F_T1", "F_PRV1"]}
PLOT = """
import json, sys, pandas
table = pandas.json_normalize(json.load(open(sys.argv[1]))["series"], "samples", "device_id")
flows = table.pivot(index="time", columns="device_id", values="value")
flows.plot(title="流量").figure.savefig("files/流量.png")
print(len(flows))
"""


async def test_a_large_result_is_plotted_after_approval_and_downloaded(client, model):
    def plot(request):
        reference = json.loads(request["messages"][-1]["content"])["result_ref"]
        return Call("shell", {"command": shlex.join(["python", "-c", PLOT, reference])})

    script = model.script(Call("query_project_data", QUERY), plot, "Here is the plot.")
    async with client.start(script.message, approval_mode="always") as stream:
        request = await stream.until("permission_request")
        assert request["detail"] == stream.events.of("tool_call")[-1]["params"]["command"]
        await client.permit(request)
        events = await stream.rest()

    fetched, plotted = events.outputs
    assert events.ending == "done"
    assert plotted["result"]["stdout"] == f"{fetched['row_count']}\n", plotted
    assert plotted["files"] == ["files/流量.png"]
    download = await client.get(f"session/{events.session_id}/files/流量.png")
    assert download.headers["Content-Type"] == "image/png"
    assert len(Image.open(io.BytesIO(download.content)).getcolors(2**24)) > 10


async def test_always_counts_once_and_a_rejected_command_does_not_run(client, model):
    first, second = (Call("shell", {"command": f"touch files/{name}"}) for name in "ab")
    async with client.start(model.script(first, second, "Done.").message) as stream:
        await client.permit(await stream.until("permission_request"), "always")
        await client.permit(await stream.until("permission_request"), "reject")
        events = await stream.rest()
    assert [output["status"] for output in events.outputs] == ["success", "failure"]
    listing = await client.ok("GET", f"session/{events.session_id}/files")
    assert [file["path"] for file in listing["files"]] == ["a"]


async def test_binary_output_does_not_break_the_run(client, model):
    script = model.script(Call("shell", {"command": r"printf '\0\xff\xed\xa0\x80'"}), "Done.")
    async with client.start(script.message) as stream:
        await client.permit(await stream.until("permission_request"))
        assert (await stream.rest()).ending == "done"
    assert script.results()[0]["result"]["stdout"] == "\0" + "\ufffd" * 4


async def test_health_shows_the_probe(client):
    sandbox = (await client.get(client.root + "/health")).json()["sandbox"]
    assert sandbox["probe"] == "passed" and sandbox["landlock_abi"] >= 4


@asynccontextmanager
async def running_pipeline(stack, client, sleep):
    """Yields the run's stream and the pipeline's group, once it has started."""
    session_id = await client.new_session()
    marker = sleep.split()[1]
    await client.post(f"session/{session_id}/files", files={"file": (marker, b"")})
    [file] = stack.folder.glob(f".agent-workspaces/*/files/{marker}")
    os.mkfifo(fifo := file.with_name("started"))
    fifo.chmod(0o666)
    command = f"{sleep} | cat & echo $$ >files/started; wait"
    script = stack.model.script(Call("shell", {"command": command}))
    async with client.start(script.message, session_id=session_id) as stream:
        await client.permit(await stream.until("permission_request"))
        group = int(await trio.to_thread.run_sync(fifo.read_text, abandon_on_cancel=True))
        assert running(sleep)
        yield stream, group


async def test_nothing_is_left_once_abort_has_answered(stack, client):
    async with running_pipeline(stack, client, sleep := new_sleep()) as (stream, _):
        await client.abort(stream.events.session_id)
        assert running(sleep) == []
        assert (await stream.rest()).ending == "aborted"


async def test_nothing_survives_sigkill_of_the_service(tmp_path, model):
    with running_stack(tmp_path, model, [tiny_project(tmp_path)]) as stack:
        async with (
            stack.client() as client,
            running_pipeline(stack, client, sleep := new_sleep()) as (_, group),
        ):
            keeper = parent_of(group)
            zygote = parent_of(keeper)
            stack.process.kill()
            wait_for_end([keeper, zygote])
            assert running(sleep) == []
