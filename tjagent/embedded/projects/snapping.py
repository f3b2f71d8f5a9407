"""The link that is nearest to a point."""

import functools
from collections.abc import Iterable

import attrs
import numpy as np
from scipy.spatial import KDTree

from tjagent.embedded.projects.plane import Plane
from tjagent.hydraulics.network import Point
from tjagent.hydraulics.toolkit import Floats, Positions

# Further than any two places in one plane, and small enough to be squared.
_BEYOND = 1e100


@attrs.frozen
class Snap:
    link: int
    distance: float  # These three are in the units of `Plane.flat`.
    from_start: float
    from_end: float


@attrs.frozen(eq=False, slots=False)
class Lines:
    """Drawn links, as straight pieces in the flat plane."""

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

    def nearest(self, xy: Point) -> Snap | None:
        point = self._plane.flat(xy)[0]
        if not len(self._links) or not (np.abs(point) < _BEYOND).all():
            return None
        tree, piece_of, spacing = self._marks
        pieces = np.unique(piece_of[tree.query_ball_point(point, tree.query(point)[0] + spacing)])
        distances, shares = self._project(point, pieces if pieces.size else piece_of[:1])
        best = int(distances.argmin())
        piece = pieces[best] if pieces.size else piece_of[0]
        link = self._links[piece]
        first, stop = np.searchsorted(self._links, [link, link + 1])
        along = self._lengths[first:piece].sum() + shares[best] * self._lengths[piece]
        rest = self._lengths[first:stop].sum() - along
        return Snap(int(link), float(distances[best]), float(along), float(rest))

    @functools.cached_property
    def _lengths(self) -> Floats:
        lengths: Floats = np.linalg.norm(self._steps, axis=1)
        return lengths

    @functools.cached_property
    def _marks(self) -> tuple[KDTree, Positions, float]:
        """Points along the pieces, so close that the nearest piece has one near the nearest."""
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
