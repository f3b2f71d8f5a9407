"""A stand-in for Supabase Storage: the four routes that the service uses."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt

SERVICE_KEY = "the-service-role-key"
BUCKET = "field-photos"
_SECRET = b"the stand-in's own signing secret"


class Supabase(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects = {}
        self.fetches = []  # The path and headers of each GET.
        self.status = None  # Answered to everything, if set.

    def signed(self, path, seconds):
        claims = {"url": f"{BUCKET}/{path}", "exp": int(time.time()) + seconds}
        return f"/object/sign/{BUCKET}/{path}?token={jwt.encode(claims, _SECRET)}"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.fetches.append((self.path, dict(self.headers)))
        place, _, token = self.path.removeprefix("/storage/v1/object/sign/").partition("?token=")
        try:
            assert jwt.decode(token, _SECRET, ["HS256"])["url"] == place
            self._answer(200, self.server.objects[place.removeprefix(f"{BUCKET}/")])
        except (jwt.InvalidTokenError, AssertionError, KeyError):
            self._answer(400, {"error": "InvalidJWT"})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        route, objects = self.path.removeprefix("/storage/v1/object/"), self.server.objects
        if self.headers["Authorization"] != f"Bearer {SERVICE_KEY}" or self.server.status:
            self._answer(403, {"error": "Unauthorized"})
        elif (self.command, route) == ("DELETE", BUCKET):
            for path in json.loads(body)["prefixes"]:
                objects.pop(path, None)
            self._answer(200, [])
        elif route == f"sign/{BUCKET}":
            paths, seconds = json.loads(body)["paths"], json.loads(body)["expiresIn"]
            urls = {path: self.server.signed(path, seconds) for path in paths if path in objects}
            self._answer(200, [{"path": path, "signedURL": urls.get(path)} for path in paths])
        elif route.startswith(f"{BUCKET}/") and self.headers["Content-Type"].startswith("image/"):
            objects[route.removeprefix(f"{BUCKET}/")] = body
            self._answer(200, {"Key": route})
        else:
            self._answer(400, {"error": "Bucket not found"})

    do_DELETE = do_POST

    def _answer(self, status, body):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(self.server.status or status)
        self.send_header("Location", "/redirected")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def running_supabase():
    with Supabase() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
