"""Real sources of readings, each on a free loopback port, which a test can kill and start again."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import attrs
import paho.mqtt.publish
import psycopg

from tests.support.environment import require


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@attrs.define
class _Source:
    folder: Path
    port: int = attrs.Factory(free_port)
    process: subprocess.Popen | None = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        with self.process:
            self.process.kill()


class Mosquitto(_Source):
    """It saves its sessions with each message, so it still holds them after a crash."""

    def start(self):
        program = shutil.which("mosquitto", path=f"/usr/sbin{os.pathsep}{os.environ['PATH']}")
        require(program, "Mosquitto is not installed (Debian: apt install mosquitto)")
        (self.folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser root\n"
            f"persistence true\npersistence_location {self.folder}/\n"
            "autosave_interval 1\nautosave_on_changes true\nconnection_messages false\n"
        )
        command = [program, "-c", self.folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert any(line.endswith(" running\n") for line in self.process.stderr)
        self.process.stderr.close()

    def publish(self, *messages):
        """Each is a topic, and what its JSON holds."""
        sent = [(topic, json.dumps(body), 1, False) for topic, body in messages]
        paho.mqtt.publish.multiple(sent, "127.0.0.1", self.port)

    def send(self, rows):
        self.publish(*((f"plant/{tag}", {"time": t, "value": v}) for tag, t, v in rows))
        self.publish(("unheard", 0))  # By its answer, the broker has saved those before it.

    @property
    def settings(self):
        return f'kind = "mqtt"\nhost = "127.0.0.1"\nport = {self.port}\ntopics = "plant/#"\n'


class OpcUaServer(_Source):
    """asyncua's, with the variable `ns=2;s=P_J2` and its history, which a crash does not lose."""

    def start(self):
        program = Path(__file__).with_name("opcua_server.py")
        self.process = subprocess.Popen(
            [sys.executable, "-P", program, str(self.port), self.folder / "opcua.jsonl"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        assert self.process.stdout.readline() == "ready\n"

    def send(self, rows):
        print(json.dumps(rows), file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "written\n"

    @property
    def settings(self):
        url = f"opc.tcp://127.0.0.1:{self.port}"
        return f'kind = "opcua"\nurl = "{url}"\ntags = {{ P_J2 = "ns=2;s=P_J2" }}\n'


@attrs.frozen
class Historian:
    """A table in PostgreSQL."""

    postgres: object
    settings: str = (
        'kind = "sql"\nsecret = "TJWATER_FEED_URL"\ntable = "log"\nevery_seconds = 0.1\n'
    )

    def start(self):
        self.postgres.start()

    def kill(self):
        self.postgres.stop()

    def send(self, given):
        with psycopg.connect(self.postgres.url()) as connection:
            connection.execute(
                "CREATE TABLE IF NOT EXISTS log (tag text, time timestamptz, value real)"
            )
            insert = "INSERT INTO log VALUES (%s, to_timestamp(%s), %s)"
            connection.cursor().executemany(insert, given)
