"""Opens the projects that a Server is started with."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import attrs
import trio

from tjagent.project import models
from tjagent.protocol.errors import Refusal, StartupError
from tjagent.scada.history.home import Home
from tjagent.server import jobs, sample
from tjagent.server.pool import Pool, open_pool
from tjagent.server.sample import live
from tjagent.server.served_project import Project

MAX_ID_LENGTH = 200


@attrs.frozen
class Catalog:
    projects: Mapping[str, Project]


@contextlib.asynccontextmanager
async def open_catalog(
    paths: Sequence[Path], data_dir: Path, home: Home | None = None, *, with_live: bool = False
) -> AsyncIterator[Catalog]:
    """Those projects, or else the sample town. Raises StartupError for one that cannot load."""
    samples = [sample.folder(), live.folder()] if with_live else [sample.folder()]
    located, home = locate(paths or samples, must_exist=bool(paths)), home or Home(data_dir)
    with home.opened() as sql:
        async with open_pool() as pool:
            try:
                if not paths:
                    await _make_sample(pool, with_live)
                projects = {}
                for id_, path in located.items():
                    ledger = await trio.to_thread.run_sync(home.enrol, sql, id_, path)
                    cache = Path(await trio.Path(data_dir).absolute(), "projects", id_)
                    projects[id_] = Project(id_, path, cache, ledger, home.place_of(ledger), pool)
                    await _prepare(projects[id_])
            except StartupError as error:
                fault = error  # Raised outside the nursery, which would wrap it in a group.
            else:
                yield Catalog(projects)
                return
    raise fault


def locate(paths: Sequence[Path], *, must_exist: bool = True) -> dict[str, Path]:
    """Each project's absolute path by its id: the folder's name, or the file's stem."""
    located: dict[str, Path] = {}
    for given in paths:
        path = Path(os.path.abspath(given.expanduser()))  # noqa: PTH100  A link keeps its name.
        if must_exist and not os.path.exists(path):  # noqa: PTH110  It raises nothing.
            raise StartupError(f"There is no project at {given}. Give a folder or an .inp file.")
        name = (path.stem if path.is_file() else path.name).strip()
        if not (0 < len(name) <= MAX_ID_LENGTH and name.isprintable() and name.strip(".")):
            raise StartupError(f"The name of {str(given)!r} cannot be a project's id. Rename it.")
        if located.setdefault(name, path) != path:
            raise StartupError(
                f"{located[name]} and {path} would both have the id {name!r}. Rename one."
            )
    return located


async def _make_sample(pool: Pool, with_live: bool) -> None:
    try:
        if not await trio.Path(sample.folder()).exists():
            await pool.run(jobs.make_sample, sample.folder())
        if with_live:
            await trio.to_thread.run_sync(live.copy_the_town)
    except Refusal as refusal:
        raise StartupError(refusal.english) from None
    except OSError as error:
        raise StartupError(f"Cannot write {live.folder()}: {error.strerror}.") from None


async def _prepare(project: Project) -> None:
    """Waits for the engine only if it has not read this very model before."""
    try:
        await trio.Path(project.cache).mkdir(parents=True, exist_ok=True)
        if not await trio.to_thread.run_sync(models.is_prepared, await project.files()):
            await project.run(jobs.prepare_model)
    except OSError as error:
        raise StartupError(f"Cannot use the folder {project.cache}: {error.strerror}.") from None
    except Refusal as refusal:
        raise StartupError(f"Cannot open the project {project.path}. {refusal}") from None
