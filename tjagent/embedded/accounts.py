"""Who may use the embedded Server, and the tokens and secrets that show it.

A token names its user and scopes. Rights to projects are looked up at each request, and a token
holds its user's generation, so a revocation takes effect at once. Of a secret only a hash is kept.
"""

import hashlib
import os
import re
import secrets
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import attrs
import jwt

from tjagent.embedded.database import Database, open_database
from tjagent.protocol.errors import Refusal, StartupError, invalid, not_found
from tjagent.protocol.server import scopes as known_scopes

DEFAULT_USER = "operator"
CODE_SECONDS = 7 * 86400
COOKIE_SECONDS = 30 * 86400
KEY_BYTES = 64
ANY_PROJECT = "/"  # No file or folder can have this name.

SecretKind = Literal["code", "cookie", "client"]


@attrs.frozen
class Bearer:
    """The holder of a verified token."""

    user_id: str
    scopes: frozenset[str]
    _access: Mapping[str, bool]
    _token_projects: Collection[str] | None

    def may_use(self, project_id: str) -> bool:
        if self._token_projects is not None and project_id not in self._token_projects:
            return False
        return self._access.get(project_id, self._access.get(ANY_PROJECT, False))


@attrs.frozen
class Accounts:
    database: Database
    _key: bytes = attrs.field(repr=False)

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies among a host's ports, so each Server's has a name of its own."""
        return f"tjwater_{_digest(self._key.hex())[:8]}"

    def mint_token(
        self,
        user: str = DEFAULT_USER,
        seconds: float = 900,
        scopes: Collection[str] | None = None,
        projects: Collection[str] | None = None,
    ) -> str:
        """`projects` narrows this one token. A user who has no rights yet gets every project."""
        with self.database.writing() as sql:
            _enrol(sql, user)
            return self._sign(sql, user, seconds, scopes, projects)

    def _sign(
        self,
        sql: sqlite3.Connection,
        user: str,
        seconds: float,
        scopes: Collection[str] | None,
        projects: Collection[str] | None,
    ) -> str:
        if unknown := sorted(set(scopes or ()) - set(known_scopes.ALL)):
            known = ", ".join(known_scopes.ALL)
            raise invalid(f"scope: {unknown[0]!r} is not one of {known}.", "invalid_scope")
        claims = {
            "sub": user,
            "exp": time.time() + seconds,
            "jti": secrets.token_hex(8),
            "scope": " ".join(known_scopes.ALL if scopes is None else scopes),
            "generation": _generation(sql, user),
            "projects": None if projects is None else list(projects),
        }
        return jwt.encode(claims, self._key, "HS256")

    def verify(self, token: str) -> Bearer:
        """Raises Refusal (401) for a token that is forged, expired or revoked."""
        try:
            # PyJWT rounds the expiry to a whole second, so it is compared below instead.
            claims = jwt.decode(token, self._key, ["HS256"], options={"verify_exp": False})
        except jwt.InvalidTokenError:
            raise Refusal(401, "invalid_token", "The token is not one of this Server's.") from None
        if claims["exp"] <= time.time():
            raise Refusal(401, "token_expired", "The token has expired.")
        user = claims["sub"]
        with self.database.reading() as sql:
            generation = _generation(sql, user)
            rights = _rights(sql, user)
        if generation != claims["generation"]:
            raise Refusal(401, "token_revoked", "The token has been revoked.")
        scopes = frozenset(claims["scope"].split())
        return Bearer(user, scopes, rights, claims["projects"])

    def sign_in_code(self, user: str = DEFAULT_USER, projects: Collection[str] = ()) -> str:
        """A one-time code. `projects` are added to the user's."""
        with self.database.writing() as sql:
            _enrol(sql, user, projects)
            return _issue(sql, "code", user, CODE_SECONDS)

    def client_secret(self, user: str, projects: Collection[str] = ()) -> str:
        """An OAuth secret for the client id `user`, in place of any earlier one."""
        with self.database.writing() as sql:
            _enrol(sql, user, projects)
            sql.execute("DELETE FROM secrets WHERE kind = 'client' AND user = ?", [user])
            return _issue(sql, "client", user, None)

    def sign_in(self, code: str) -> tuple[str, str]:
        """Spend the code, and return its user and their cookie. Raises Refusal (401)."""
        with self.database.writing() as sql:
            if (user := _holder(sql, "code", code)) is None:
                message = "This link was used already, or has expired. Ask for a new one."
                raise Refusal(401, "invalid_code", message)
            _withdraw(sql, "code", code)
            return user, _issue(sql, "cookie", user, COOKIE_SECONDS)

    def sign_out(self, cookie: str) -> None:
        with self.database.writing() as sql:
            _withdraw(sql, "cookie", cookie)

    def token_for(
        self, kind: SecretKind, secret: str, seconds: float, scopes: Collection[str] | None
    ) -> tuple[str, str] | None:
        """The user who holds that secret and a new token of theirs, if anyone does."""
        with self.database.reading() as sql:
            user = _holder(sql, kind, secret)
            return None if user is None else (user, self._sign(sql, user, seconds, scopes, None))

    def describe_access(self, user: str) -> str:
        with self.database.reading() as sql:
            rights = _rights(sql, user)
        if rights.pop(ANY_PROJECT, False):
            barred = ", ".join(name for name, allowed in rights.items() if not allowed)
            return f"every project but {barred}" if barred else "every project"
        return ", ".join(name for name, allowed in rights.items() if allowed) or "no project"

    def revoke(self, user: str, projects: Collection[str] = ()) -> None:
        """End the user's access to those projects, or else all of it: tokens, links and all."""
        with self.database.writing() as sql:
            if _generation(sql, user) is None:
                known = ", ".join(name for (name,) in sql.execute("SELECT name FROM users"))
                raise not_found(f"No user is named {user!r}. There are: {known or 'none'}.")
            if projects:
                _set_access(sql, user, projects, allowed=False)
                return
            sql.execute("UPDATE users SET generation = generation + 1 WHERE name = ?", [user])
            sql.execute("DELETE FROM secrets WHERE user = ?", [user])
            sql.execute("DELETE FROM access WHERE user = ?", [user])


def _generation(sql: sqlite3.Connection, user: str) -> int | None:
    row = sql.execute("SELECT generation FROM users WHERE name = ?", [user]).fetchone()
    return int(row[0]) if row else None


def _rights(sql: sqlite3.Connection, user: str) -> dict[str, bool]:
    access = sql.execute("SELECT project, allowed FROM access WHERE user = ?", [user])
    return {project: bool(allowed) for project, allowed in access}


def _enrol(sql: sqlite3.Connection, user: str, projects: Collection[str] = ()) -> None:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", user):
        raise invalid("A user's name is up to 64 letters, digits and the marks _ . @ -.")
    sql.execute("INSERT OR IGNORE INTO users (name) VALUES (?)", [user])
    if projects or not sql.execute("SELECT 1 FROM access WHERE user = ?", [user]).fetchone():
        _set_access(sql, user, projects or [ANY_PROJECT], allowed=True)


def _set_access(
    sql: sqlite3.Connection, user: str, projects: Collection[str], *, allowed: bool
) -> None:
    rows = [(user, project, allowed) for project in projects]
    sql.executemany("INSERT OR REPLACE INTO access VALUES (?, ?, ?)", rows)


def _issue(sql: sqlite3.Connection, kind: SecretKind, user: str, seconds: float | None) -> str:
    secret, now = secrets.token_urlsafe(32), time.time()
    sql.execute("DELETE FROM secrets WHERE expires <= ?", [now])
    expires = None if seconds is None else now + seconds
    sql.execute("INSERT INTO secrets VALUES (?, ?, ?, ?)", [_digest(secret), kind, user, expires])
    return secret


def _withdraw(sql: sqlite3.Connection, kind: SecretKind, secret: str) -> None:
    sql.execute("DELETE FROM secrets WHERE digest = ? AND kind = ?", [_digest(secret), kind])


def _holder(sql: sqlite3.Connection, kind: SecretKind, secret: str) -> str | None:
    row = sql.execute(
        "SELECT user FROM secrets WHERE digest = ? AND kind = ? AND coalesce(expires > ?, 1)",
        [_digest(secret), kind, time.time()],
    ).fetchone()
    return str(row[0]) if row else None


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _signing_key(path: Path, database: Database) -> bytes:
    try:
        with database.writing():  # Also a lock: two first starts must agree on one key.
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                with draft.open("wb") as file:
                    file.write(secrets.token_bytes(KEY_BYTES))
                    file.flush()
                    os.fsync(file.fileno())
                draft.rename(path)
            key = path.read_bytes()
    except OSError as error:
        raise StartupError(f"Cannot use the signing key {path}: {error.strerror}.") from None
    if len(key) != KEY_BYTES:
        raise StartupError(f"{path} is damaged. Delete it; tokens issued so far will then fail.")
    return key


@contextmanager
def open_accounts(data_dir: Path) -> Iterator[Accounts]:
    """Takes no lock on the data folder. Raises StartupError."""
    with open_database(data_dir / "server" / "server.db") as database:
        yield Accounts(database, _signing_key(data_dir / "server" / "signing.key", database))
