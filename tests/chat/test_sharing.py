"""A shared conversation gives its project what its turns showed, and no more."""

import hashlib


async def test_a_colleague_reads_what_was_shown_and_changes_nothing(stack, client):
    events = await client.chat("/isolate P200")
    session = f"session/{events.session_id}"
    await client.post(f"{session}/files", files={"file": ("private.txt", b"mine")})
    share_id = (await client.ok("PATCH", session, shared=True))["share_id"]
    assert (await client.ok("PATCH", session, shared=True))["share_id"] == share_id
    shared = f"shared/{share_id}"
    path, digest = next(iter(events.outputs[0]["file_sha256"].items()))

    async with stack.client() as reader, stack.client(scopes=["network.view"]) as narrow:
        read = await reader.ok("GET", shared)
        assert read["messages"] == (await client.session(events.session_id))["messages"]
        file = await reader.get(f"{shared}/{path}", params={"sha256": digest})
        assert hashlib.sha256(file.content).hexdigest() == digest

        for version in ({}, {"sha256": digest}, {"sha256": hashlib.sha256(b"mine").hexdigest()}):
            private = await reader.get(f"{shared}/files/private.txt", params=version)
            assert private.status_code == 404
        for method in ("GET", "PATCH", "DELETE"):
            assert (await reader.request(method, session, json={"title": "x"})).status_code == 404
        for refused in ("shared", shared, f"{shared}/{path}?sha256={digest}"):
            assert (await narrow.get(refused)).status_code == 403

        await client.ok("PATCH", session, shared=False)
        await client.ok("PATCH", session, shared=True)
        assert (await reader.get(shared)).status_code == 404  # An old link stays dead.
