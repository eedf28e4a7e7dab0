"""Damaged files give a graph or a ValueError, and nothing else. GPUASM_FUZZ_ROUNDS asks for a longer run."""

import io
import os
import random

import numpy as np
import pytest
from input_support import EDGES, entries, read_text
from test_files_edge_lists import NAMED_EDGES, WAYS, saved

from gpuasm.io.labels import read_labels

ROUNDS = int(os.environ.get("GPUASM_FUZZ_ROUNDS", "400"))

SAMPLES = {
    "edges": [saved(way, edges) for way in WAYS for edges in (EDGES, NAMED_EDGES)],
    "mtx": [
        "%%MatrixMarket matrix coordinate real general\n% c\n3 3 3\n1 2 0.5\n2 1 1\n3 3 2\n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 1\n",
        "%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n3\n",
    ],
    "metis": ["% c\n4 2\n2\n1 4\n\n2\n", "3 1 111 2\n1 1 1 2 5\n1 1 1 1 5\n1 1 1\n", "2 1 1\n2 0.5\n1 0.5\n"],
    "gml": ['graph [ node [ id 1 label "a&#233;" ] node [ id 2 label "b" ] edge [ source 1 target 2 weight 0.5 ] ]'],
    "pajek": ['*Vertices 3\n1 "a"\n2 "b" 0.1 0.2\n3 c\n*Arcs\n1 2 0.5\n*Edges\n2 3\n'],
    "graphml": [
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="w" for="edge" attr.name="weight" '
        'attr.type="double"/><graph edgedefault="undirected"><node id="a"/><node id="b"/>'
        '<edge source="a" target="b"><data key="w">2</data></edge></graph></graphml>'
    ],
    "gexf": [
        '<gexf><graph defaultedgetype="directed"><attributes class="edge"><attribute id="0" title="weight"/>'
        '</attributes><nodes><node id="a"/><node id="b"/></nodes><edges><edge source="a" target="b" weight="2"/>'
        '<edge source="b" target="a" type="undirected"><attvalues><attvalue for="0" value="1"/></attvalues></edge>'
        "</edges></graph></gexf>"
    ],
    "json": [
        '{"nodes": [{"id": "a"}, {"id": 2}], "links": [{"source": "a", "target": 2, "weight": 0.5}]}',
        '{"nodes": [{"name": "a"}, {}], "links": [{"source": 0, "target": 1, "value": 1}]}',
        '[{"from": 1, "to": 2, "w": 1}, {"from": 2, "to": 3, "w": 2}]',
    ],
    "sif": ["a pp b c\nd\n", "source\ttype\ttarget\na b\tpp\tc\n"],
    "adjlist": ["# c\n1 2 3\n2\n", 'a: b, "c d"\nb: a\n'],
    "matrix": [",a,b,c\na,0,1,0.5\nb,1,NA,\nc,0.5,,0\n", "0 1\n1 0\n"],
    "labels": [
        "node,cluster\n1,a\n2,'=b\n",
        "0\n1\n",
        '[{"node": 1, "cluster": 0}, {"node": 2, "cluster": 1}]',
        '{"1": 0, "2": [1]}',
    ],
}
PIECES = [
    *"\n\r\t ,;|\"'#%{}[]-+.e01\\\0é\ufeff\x0c\x85",
    '""',
    "nan",
    "1e999",
    "9" * 25,
    "-9223372036854775808",
    "\n\n",
]


def damage(text, rng):
    data = bytearray(text.encode())
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        replacement = rng.choice(
            [b"", rng.choice(PIECES).encode(), rng.choice(PIECES).encode(), data[other : other + 20]]
        )
        data[start : start + rng.choice([0, 0, 1, 1, 4, 30, len(data)])] = replacement
    return bytes(data)


@pytest.mark.parametrize("format", SAMPLES)
def test_damaged_files(format):
    if format in ("gml", "pajek", "graphml"):
        pytest.importorskip("igraph")
    rng, outcomes = random.Random(format), set()
    for _ in range(ROUNDS):
        data = damage(rng.choice(SAMPLES[format]), rng)
        try:
            if format == "labels":
                assert len(read_labels(io.BytesIO(data), np.array([1, 2])).codes) == 2
            elif (graph := read_text(data, format=format)).n_nodes < 1000:
                found = entries(graph)
                assert all(0 < weight == found[target, source] for (source, target), weight in found.items())
            outcomes.add("read")
        except ValueError:
            outcomes.add("refused")
        except Exception as error:
            raise AssertionError(f"crashed on {data!r}") from error
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("unit", ['"', '"a', " ", ",", " #", " {'", "\t ", "%\n", "<!", '1,"\n', "1.", "graph "])
def test_long_runs_of_one_thing_do_not_hang(unit):
    """Each would take minutes if a pattern went back over the text for every position in it."""
    run = unit * (400_000 // len(unit))
    for text in (run + "x", "source,target\n1,2\n" + run + "x", "1 2\n" * 300 + run + "x 3\n"):
        try:
            assert read_text(text).n_nodes < 10**6
        except ValueError as error:
            assert len(str(error)) < 1000
