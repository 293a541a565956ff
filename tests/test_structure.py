"""A generated matcher must accept exactly the graphs that a walk finds equal."""

import itertools

import numpy as np

import arrayx as xp
from arrayx._core import structure
from arrayx._core.structure import walk
from tests.helpers import assert_same


def test_matchers_agree_with_walks():
    with xp.default_device("cpu"), xp.config(fuse="always"):
        a, b = xp.asarray(np.arange(5.0)), xp.asarray(np.ones(5))
        short = xp.asarray(np.ones(4))
        shared = short * 2.0
        # The same forms throughout, which differ in what they share, in offsets, and in being scalars.
        operands = [a[:-1], a[1:], b[1:], short, shared, short * 3.0]
        results = [(x + y) * z for x, y, z in itertools.product(operands, [*operands, 1.0], [a[1:], shared, 2.0])]
    graphs = [[x._node] for x in results]
    pairs = [first + second for first, second in itertools.combinations(graphs[::11], 2)]
    for kind in (graphs, pairs):
        walks = [walk(roots) for roots in kind]
        structures = {found[0] for found in walks}
        assert len(structures) > 30
        for known, (roots, (own, nodes, constants)) in itertools.product(structures, zip(kind, walks)):
            assert known.match(*roots) == ((nodes, constants) if known is own else None)


def test_a_loop_stops_walking_and_follows_its_scalars_and_offsets(device, monkeypatch):
    walks = []
    monkeypatch.setattr(structure, "walk", lambda roots: walks.append(1) or walk(roots))
    values = np.arange(200.0)
    with xp.config(fuse="always"), xp.counters() as counts:
        x = xp.asarray(values)
        for k in range(150):  # at 100 the two windows are the same
            assert_same(x[k : k + 9] * k - x[100:109], values[k : k + 9] * k - values[100:109])
    assert len(walks) <= structure._WALKS_BEFORE_MATCHING + 1
    assert counts.compiles <= 2
