import os
import time

import attrs
import pytest
import trio

from tjagent.protocol.errors import Refusal
from tjagent.sandbox import Workspaces, shown


@pytest.fixture
def workspaces(tmp_path):
    return Workspaces(tmp_path / "root", 10**6)


@pytest.fixture
async def workspace(workspaces):
    return await workspaces.open(None)


async def refusal(action):
    with pytest.raises(Refusal) as raised:
        await action
    return raised.value.code


async def test_a_workspace_is_kept_unless_it_is_gone_or_outside(workspaces, workspace, tmp_path):
    assert await workspaces.open(workspace.name) == workspace
    (tmp_path / "conversation-outside").mkdir()
    (workspaces.root / "conversation-link").symlink_to(tmp_path / "conversation-outside")
    for name in ("conversation-gone", "conversation-link", "../conversation-outside", "..", ""):
        await workspaces.remove(name)
        new = await workspaces.open(name)
        assert new.name != name and new.path.resolve().parent == workspaces.root
    assert (tmp_path / "conversation-outside").is_dir()


async def test_only_old_and_idle_workspaces_expire(workspaces):
    old, busy, reopened, new = [await workspaces.open(None) for _ in range(4)]
    for workspace in (old, busy, reopened):
        os.utime(workspace.path, (0, time.time() - 3 * 86400))
    await workspaces.open(reopened.name)
    assert await workspaces.expire(2, {busy.name}) == [old.name]
    assert set(workspaces.root.iterdir()) == {busy.path, reopened.path, new.path}


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("压力 1.csv", "压力 1.csv"),
        ("../../a.txt", "a.txt"),
        (r"C:\data\a.txt", "a.txt"),
        ("a\r\n\0.txt", "a___.txt"),
        ("..", "file"),
        ("", "file"),
        ("水" * 300 + ".csv", "水" * 53 + ".csv"),
    ],
)
async def test_any_name_is_made_safe(workspace, name, saved):
    assert await workspace.save(name, b"x") == f"files/{saved}"
    assert await workspace.read(f"files/{saved}") == b"x"


async def test_saves_at_once_never_overwrite(workspace):
    async with trio.open_nursery() as nursery:
        for number in range(10):
            nursery.start_soon(workspace.save, "a.json", b"%d" % number)
    contents = {await workspace.read(entry.path) for entry in await workspace.list("files")}
    assert len(contents) == 10


@pytest.mark.parametrize(
    "path",
    [
        *("files/link", "files/folder-link/secret", "files/../../../secret", "{}/secret"),
        *("files/fifo", "files/.env", "files", "", "files/a\0", "files/" + "a" * 300),
    ],
)
async def test_what_a_command_planted_neither_misleads_nor_hangs(workspace, tmp_path, path):
    files = workspace.path / "files"
    (tmp_path / "secret").write_text("secret")
    (files / "link").symlink_to(tmp_path / "secret")
    (files / "folder-link").symlink_to(tmp_path)
    (files / ".env").write_text("secret")
    (files / os.fsdecode(b"\xff")).touch()
    os.mkfifo(files / "fifo")

    assert await refusal(workspace.read(path.format(tmp_path))) == "path_refused"
    assert await workspace.list("files") == []


async def test_nothing_is_written_through_a_link(workspace, tmp_path):
    (tmp_path / "secret").write_text("secret")
    (workspace.path / "files/link").symlink_to(tmp_path / "secret")
    (workspace.path / "files/folder-link").symlink_to(tmp_path)
    assert await workspace.save("link", b"x") == "files/link-2"
    await workspace.write("files/link", b"x")
    assert await refusal(workspace.write("files/folder-link/secret", b"x")) == "path_refused"
    assert (tmp_path / "secret").read_text() == "secret"


@pytest.mark.parametrize("path", ["a.txt", "skills/a/run.py", "files", "files/.env", "../a"])
async def test_only_the_writable_folders_can_be_written(workspace, path):
    assert await refusal(workspace.write(path, b"x")) == "path_refused"


async def test_a_path_may_be_absolute_as_a_command_prints_it(workspace):
    await workspace.write(f"{workspace.path}/tmp/a/b", b"x")
    assert await workspace.read("./tmp/a/b") == b"x"


async def test_sizes_are_limited(workspace):
    await workspace.write("files/a", bytes(600_000))
    assert await refusal(workspace.read("files/a", 1000)) == "too_large"
    assert await refusal(workspace.save("b", bytes(600_000))) == "workspace_full"
    assert await refusal(workspace.read("files/b")) == "not_found"
    assert await attrs.evolve(workspace, max_bytes=500_000).is_full()


async def test_a_provided_folder_follows_its_source(workspace):
    await workspace.provide("skills", {"a/x.py": b"1", "a/y.py": b"1", "b/x.py": b"1"})
    await workspace.provide("skills", {"a/x.py": b"2"})
    assert [path.name for path in (workspace.path / "skills").rglob("*")] == ["a", "x.py"]
    assert await workspace.read("skills/a/x.py") == b"2"


async def test_a_shown_file_is_never_served_with_another_content(workspace):
    async def as_shown(path, digest):
        with await shown.open_as_shown(workspace, path, digest) as file:
            return file.read()

    contents = {"files/small": b"small", "files/too-large-to-copy": b"x" * 400_000}
    for path, content in contents.items():
        await workspace.write(path, content)
    digests = {path: await shown.keep(workspace, path) for path in contents}
    assert {path: await as_shown(path, digests[path]) for path in contents} == contents

    for path in contents:
        await workspace.write(path, b"later")
    small, large = digests.items()
    assert await as_shown(*small) == b"small"
    with pytest.raises(Refusal, match="no copy was kept"):
        await as_shown(*large)
