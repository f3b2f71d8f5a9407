"""Small projects with SCADA files, loaded as the Server loads them."""

from tests.support.server import TWO_PIPES
from tjagent.project.snapshot import take_snapshot

DEVICES = "id,element,quantity,unit\nP_J2,J2,pressure,m\nF-1,P1,flow,m3/h\nS_P2,P2,status,\n"


def load(folder, scratch):
    cache = scratch / "cache" / folder.name
    cache.mkdir(parents=True, exist_ok=True)
    return take_snapshot(folder.name, folder, cache)


def write_project(folder, files, *, devices=DEVICES, settings='time_zone = "Asia/Shanghai"'):
    """`files` are those under scada/: text or bytes, by name."""
    (folder / "scada").mkdir(parents=True, exist_ok=True)
    (folder / "model.inp").write_text(TWO_PIPES)
    (folder / "project.toml").write_text(settings)
    if devices:
        (folder / "devices.csv").write_text(devices, "utf-8")
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        (folder / "scada" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "scada" / name).write_bytes(data)
    return folder
