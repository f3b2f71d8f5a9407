"""Segments: the parts of a network that its shut-off valves can close off. Graphs only."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal

import attrs
import numpy as np

from tjagent.hydraulics.network import Network, components, unknown_id
from tjagent.hydraulics.toolkit import Mask, Positions

# A model with fewer throttle valves than this holds only its plant, not the streets' valves.
MOST_PIPES_PER_VALVE = 50
_SHUT_OFF_TYPES = ("TCV", "PCV", "GPV")


@attrs.frozen
class Valve:
    """It sits on the link, beside the node."""

    id: str
    link: int
    node: int
    address: str = ""
    status: Literal["open", "closed", "broken"] = "open"


@attrs.frozen
class Segment:
    links: Positions
    nodes: Positions
    valves: list[Valve]  # Those with just one side in it.
    passed: list[Valve]  # Those in it that cannot be shut.
    unintended: Positions  # The nodes outside it that lose their last path to a source.

    @property
    def links_to_close(self) -> list[int]:
        return sorted({*self.links.tolist(), *(valve.link for valve in self.valves)})


@attrs.frozen(eq=False, slots=False)
class ValveLayer:
    network: Network
    valves: Sequence[Valve]
    are_links: bool = False  # The model's own valves, each of which is a whole link.

    @classmethod
    def of_model(cls, network: Network) -> "ValveLayer":
        """Empty where the model's valves are too few to be its shut-off valves."""
        links = {at: network.links[at] for at in network.group("valves").tolist()}
        count = sum(link.type in _SHUT_OFF_TYPES for link in links.values())
        if count * MOST_PIPES_PER_VALVE < len(network.group("pipes")):
            return cls(network, ())
        valves = [
            Valve(link.id, at, link.start, link.comment, "open" if link.open else "closed")
            for at, link in links.items()
        ]
        return cls(network, valves, are_links=True)

    @cached_property
    def _links(self) -> Positions:
        return np.array([valve.link for valve in self.valves], np.intp)

    @cached_property
    def _nodes(self) -> Positions:
        return np.array([valve.node for valve in self.valves], np.intp)

    @cached_property
    def _broken(self) -> Mask:
        return np.array([valve.status == "broken" for valve in self.valves], bool)

    @cached_property
    def shut_links(self) -> list[int]:
        """Those that the valve file says are shut. The model knows the state of its own."""
        shut = {valve.link for valve in self.valves if valve.status == "closed"}
        return [] if self.are_links else sorted(shut)

    @cached_property
    def _unfed(self) -> Mask:
        return self._cut_off([])

    def _cut_off(self, closed: list[int]) -> Mask:
        open_links = np.ones(len(self.network.links), bool)
        open_links[closed + self.shut_links] = False
        return self.network.cut_off(open_links)

    def with_id(self, name: str) -> Valve | None:
        return next((valve for valve in self.valves if valve.id == name), None)

    def named(self, name: str) -> list[int]:
        """By its id or as `link@node`. Raises Refusal."""
        network = self.network
        pipe, _, node = name.rpartition("@")
        link = network.link_at.get(pipe)
        found = [at for at, valve in enumerate(self.valves) if valve.id == name] or [
            at
            for at, valve in enumerate(self.valves)
            if valve.link == link and (self.are_links or network.nodes[valve.node].id == node)
        ]
        if not found:
            raise unknown_id(name, "shut-off valve", [valve.id for valve in self.valves])
        return found

    def parts(self, failed: Mask | None = None) -> tuple[Positions, Positions]:
        """The number of each node's segment, and of each link's."""
        network, works = self.network, ~(self._broken if failed is None else failed)
        node_count, link_count = len(network.nodes), len(network.links)
        # Links are vertices too, each joined to its two nodes unless a valve stands between.
        joined = np.ones((2, link_count), bool)
        links = self._links[works]
        joined[(network.ends[links] == self._nodes[works]).astype(np.intp), links] = False
        ends = np.stack([network.starts, network.ends])[joined]
        parts = components(node_count + link_count, ends, node_count + np.nonzero(joined)[1])
        return parts[:node_count], parts[node_count:]

    def around(self, name: str, failed_names: Collection[str] = ()) -> Segment:
        """Of a link, or of a shut-off valve that is to be worked on. Raises Refusal."""
        if name not in self.network.link_at and (valve := self.with_id(name)):
            return self.segment(valve.link, [name, *failed_names])
        return self.segment(self.network.link(name), failed_names)

    def segment(self, link: int, failed_names: Collection[str] = ()) -> Segment:
        failed = self._broken.copy()
        failed[[at for name in failed_names for at in self.named(name)]] = True
        # To work on a valve, those around it are shut.
        useless = failed | (self._links == link) if self.are_links else failed
        node_parts, link_parts = self.parts(useless)
        nodes, links = node_parts == link_parts[link], link_parts == link_parts[link]
        bounds = np.flatnonzero(links[self._links] != nodes[self._nodes])
        valves = [self.valves[at] for at in bounds.tolist()]
        passed = [self.valves[at] for at in np.flatnonzero(failed & links[self._links]).tolist()]
        closed = [*np.flatnonzero(links).tolist(), *self._links[bounds].tolist()]
        unintended = self._cut_off(closed) & ~self._unfed & ~nodes
        if self.are_links:
            links[self._links[bounds]] = False
            valves = [
                v if nodes[v.node] else attrs.evolve(v, node=self.network.links[v.link].end)
                for v in valves
            ]
        return Segment(
            np.flatnonzero(links), np.flatnonzero(nodes), valves, passed, np.flatnonzero(unintended)
        )
