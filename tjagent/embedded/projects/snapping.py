"""The link that is nearest to a point."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from tjagent.embedded.projects.plane import Plane
from tjagent.hydraulics.network import Point
from tjagent.hydraulics.toolkit import Floats, Positions

# Further than any two places in one plane, and small enough to be squared.
_BEYOND = 1e100
_BATCH = 2000


@attrs.frozen
class Snap:
    link: int
    distance: float  # These three are in the units of `Plane.flat`.
    from_start: float
    from_end: float


@attrs.frozen(eq=False, slots=False)
class Lines:
    """Drawn links, in the network's order, as straight pieces in the flat plane."""

    _plane: Plane
    _links: Positions
    _starts: Floats
    _steps: Floats

    @classmethod
    def of(cls, plane: Plane, links: Iterable[int]) -> "Lines":
        routes = [(at, plane.route(plane.network.links[at])) for at in links]
        owners = np.array([at for at, route in routes for _ in route], np.intp)
        points = plane.flat([point for _, route in routes for point in route])
        steps = np.diff(points, axis=0)
        kept = (owners[1:] == owners[:-1]) & (np.abs(steps) < _BEYOND).all(axis=1)
        return cls(plane, owners[1:][kept], points[:-1][kept], steps[kept])

    def distances(self, xy: Point) -> Floats:
        """To each link of the network; infinite for one that is not among these."""
        distances = np.full(len(self._plane.network.links), np.inf)
        pieces = np.arange(len(self._links))
        np.minimum.at(distances, self._links, self._project(self._plane.flat(xy)[0], pieces)[0])
        return distances

    def nearest(self, places: Sequence[Point]) -> list[Snap | None]:
        """For each place. None where there is no link, or the place is too far to measure."""
        snaps: list[Snap | None] = [None] * len(places)
        points = self._plane.flat(places)
        usable = np.flatnonzero((np.abs(points) < _BEYOND).all(axis=1) & bool(len(self._links)))
        for first in range(0, len(usable), _BATCH):
            batch = usable[first : first + _BATCH]
            for at, snap in zip(batch, self._snap(points[batch]), strict=True):
                snaps[at] = snap
        return snaps

    def _snap(self, points: Floats) -> Iterator[Snap]:
        tree, piece_of, spacing = self._marks
        # The margin outweighs rounding, so that no point is left without a mark.
        around = tree.query_ball_point(points, tree.query(points)[0] * (1 + 1e-9) + spacing)
        counts = np.array([len(marks) for marks in around])
        owners, pieces = np.repeat(np.arange(len(points)), counts), piece_of[np.concatenate(around)]
        distances, shares = self._project(points[owners], pieces)
        best = np.lexsort((pieces, distances, owners))[np.cumsum(counts) - counts]
        links, passed = self._links[pieces[best]], np.append(0, np.cumsum(self._lengths))
        here = passed[pieces[best]] + shares[best] * self._lengths[pieces[best]]
        start, end = (passed[np.searchsorted(self._links, edge)] for edge in (links, links + 1))
        columns = links, distances[best], here - start, end - here
        return map(Snap, *(column.tolist() for column in columns))

    @functools.cached_property
    def _lengths(self) -> Floats:
        lengths: Floats = np.linalg.norm(self._steps, axis=1)
        return lengths

    @functools.cached_property
    def _marks(self) -> tuple[Any, Positions, float]:
        """Points along the pieces, so close that the nearest piece has one near the nearest."""
        from scipy.spatial import KDTree  # Slow to import, and most tables place by id.

        spacing = float(self._lengths.mean()) or 1
        counts = (self._lengths // spacing).astype(np.intp) + 1
        pieces = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(pieces)) - np.repeat(np.cumsum(counts) - counts, counts)
        shares = (ranks + 0.5) / counts[pieces]
        return KDTree(self._starts[pieces] + self._steps[pieces] * shares[:, None]), pieces, spacing

    def _project(self, point: Floats, pieces: Positions) -> tuple[Floats, Floats]:
        """The distance to each piece, and how far along it the nearest point lies."""
        offsets, steps = point - self._starts[pieces], self._steps[pieces]
        squares = np.maximum(self._lengths[pieces] ** 2, np.finfo(float).tiny)
        shares = np.clip((offsets * steps).sum(axis=1), 0, squares) / squares
        return np.linalg.norm(offsets - steps * shares[:, None], axis=1), shares
