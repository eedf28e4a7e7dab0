"""`temporal` against the score's definition, brute force and leidenalg."""

import pickle
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from input_support import SHARED, needs_shared
from sample_graphs import same_clusters
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

import gpuasm
from gpuasm import CPM, Modularity, temporal


def drifting(n_nodes, n_slices, n_edges, seed=0, churn=0.02):
    """Four groups, between which nodes move. With few edges, many nodes are absent from a slice."""
    random, rows = np.random.default_rng(seed), []
    groups = np.arange(n_nodes) % 4
    for time in range(n_slices):
        groups = np.where(random.random(n_nodes) < churn, random.integers(0, 4, n_nodes), groups)
        pairs = random.integers(0, n_nodes, (4 * n_edges, 2))
        is_inside = groups[pairs[:, 0]] == groups[pairs[:, 1]]
        pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (is_inside | (random.random(len(pairs)) < 0.08))][:n_edges]
        rows += [(time, a, b, random.integers(1, 9) / 3) for a, b in pairs.tolist()]
    return pd.DataFrame(rows, columns=["t", "source", "target", "weight"])


def gains(table, copies, objective, coupling, directed=False, bipartite=False, signed=False):
    """The dense matrix whose sum within the clusters is the score. `copies` lists (node, time, side)."""
    at, times = {copy: place for place, copy in enumerate(copies)}, np.array([copy[1] for copy in copies])
    arcs, same = np.zeros((2, len(at), len(at))), times[:, None] == times
    for (time, source, target), weight in table.groupby(["t", "source", "target"])["weight"].sum().items():
        arcs[int(weight < 0), at[source, time, 0], at[target, time, int(bipartite)]] += abs(weight)
    if not (directed or bipartite):
        net = arcs[0] - arcs[1]
        arcs = np.stack([(net + net.T).clip(0), -(net + net.T).clip(None, 0)]) / 2
    links = np.zeros_like(arcs[0])
    for (node, time, side), place in at.items():
        if (node, time + 1, side) in at:
            links[place, at[node, time + 1, side]] = 2 * coupling
    within = 2 * (arcs[0] - arcs[1]) + links
    if isinstance(objective, CPM):
        sides = np.array([copy[2] for copy in copies])
        return within / (1 + directed) - objective.resolution * (same & ((sides[:, None] != sides) | (not bipartite)))
    for sign, part in zip((1, -1), arcs, strict=True):
        totals = np.bincount(times, part.sum(axis=1))[times].clip(1e-9)
        within -= sign * objective.resolution * 2 * same * np.outer(part.sum(axis=1) / totals, part.sum(axis=0))
    return within / (2 * arcs.sum() + links.sum())


def copies_of(result):
    sides = np.zeros(len(result.labels), int) if result.sides is None else result.sides
    return list(zip(result.nodes.tolist(), result.times.tolist(), sides.tolist(), strict=True))


def score(matrix, labels):
    return matrix[labels[:, None] == labels].sum()


def partitions(count):
    found = [[0]]
    for _ in range(count - 1):
        found = [[*labels, label] for labels in found for label in range(max(labels) + 2)]
    return np.array(found)


@pytest.mark.parametrize("kinds", ["", "directed", "bipartite", "signed", "directed signed"])
@pytest.mark.parametrize("objective", [Modularity(1.3), CPM(0.2)])
@pytest.mark.parametrize("n_slices", [3, 21])
def test_the_score_and_the_promises(kinds, objective, n_slices):
    table, options = drifting(24, n_slices, 30), dict.fromkeys(kinds.split(), True)
    if "signed" in options:
        table["weight"] *= np.where(table["source"] % 4 == table["target"] % 4, 1, -1)
    result = temporal(table, objective, time="t", coupling=0.7, **options)
    matrix = gains(table, copies := copies_of(result), objective, 0.7, **options)
    assert result.quality == pytest.approx(score(matrix, result.labels), 1e-11)
    assert (np.diff(np.bincount(result.labels)) <= 0).all()
    links = gains(table, copies, CPM(0), 0, **options) > 0
    coupled = gains(table, copies, CPM(0), 1, **options) > 0
    planted = connected_components(coupled & (result.nodes[:, None] % 4 == result.nodes % 4), False)[1]
    assert result.quality >= score(matrix, planted) - 1e-12
    links |= np.array([[one[::2] == other[::2] for one in copies] for other in copies])
    assert connected_components(links & (result.labels[:, None] == result.labels), False)[0] == result.n_clusters


@pytest.mark.parametrize("seed", range(12))
def test_the_best_effort_reaches_the_optimum(seed):
    random, pairs = np.random.default_rng(seed), np.array(list(combinations(range(4), 2)))
    rows = [(time, *pair, random.integers(1, 5)) for time in range(3) for pair in random.permutation(pairs)[:2]]
    table, coupling = pd.DataFrame(rows[: 5 - seed % 2], columns=["t", "source", "target", "weight"]), 0.3 * seed
    result = temporal(table, time="t", coupling=coupling, effort="best")
    matrix, every = gains(table, copies_of(result), Modularity(), coupling), partitions(len(result.labels))
    assert result.quality == pytest.approx(((every[:, :, None] == every[:, None]) * matrix).sum(axis=(1, 2)).max())


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("objective", [Modularity(), CPM(0.3)])
def test_leidenalg_gives_the_same_figure_and_finds_no_better(objective, directed):
    leidenalg, igraph = pytest.importorskip("leidenalg"), pytest.importorskip("igraph")
    table = drifting(30, 12, 60)
    result = temporal(table, objective, time="t", coupling=2, directed=directed)
    graphs = [
        igraph.Graph.TupleList(rows.iloc[:, 1:].itertuples(False), directed, "id", weights=True)
        for _, rows in table.groupby("t")
    ]
    layers, between, whole = leidenalg.time_slices_to_layers(graphs, interslice_weight=2)
    at = {copy[:2]: place for place, copy in enumerate(copies_of(result))}
    labels = [int(result.labels[at[copy]]) for copy in zip(whole.vs["id"], whole.vs["slice"], strict=True)]
    kind = leidenalg.CPMVertexPartition if isinstance(objective, CPM) else leidenalg.RBConfigurationVertexPartition
    sizes = {"node_sizes": "node_size"} if isinstance(objective, CPM) else {}

    def parts(labels):
        own = [kind(each, labels, "weight", resolution_parameter=objective.resolution, **sizes) for each in layers]
        return [*own, leidenalg.CPMVertexPartition(between, labels, "weight", "node_size", resolution_parameter=0)]

    figure, theirs, optimiser = sum(part.quality() for part in parts(labels)), parts(None), leidenalg.Optimiser()
    if isinstance(objective, CPM):
        assert result.quality == pytest.approx(figure - objective.resolution * len(labels))
    else:
        assert result.quality == pytest.approx(figure / sum(whole.es["weight"]) / (2 - directed))
    optimiser.set_rng_seed(0)
    optimiser.optimise_partition_multiplex(theirs)
    assert figure >= 0.998 * sum(part.quality() for part in theirs)


@needs_shared
def test_a_school_by_the_hour():
    table = pd.read_csv(SHARED / "kinds/primary_slices.csv.gz")
    for coupling, leidenalg in ((1, 0.74571), (10, 0.77413)):
        results = [temporal(table, time="slice", coupling=coupling, seed=seed) for seed in range(5)]
        assert np.mean([result.quality for result in results]) > leidenalg
    classes = pd.read_csv(SHARED / "kinds/primary_classes.csv", index_col="node")["class"].reindex(results[0].nodes)
    assert np.mean([adjusted_rand_score(classes.fillna(""), result.labels) for result in results]) >= 0.52


def test_a_strong_coupling_finds_the_groups_of_the_whole_time():
    table = drifting(40, 70, 60, churn=0)
    result = temporal(table, time="t", coupling=30)
    assert result.quality >= score(gains(table, copies_of(result), Modularity(), 30), result.nodes % 4) - 1e-3


def test_one_slice_is_the_plain_score():
    table = drifting(40, 1, 150)
    for objective in (Modularity("auto"), CPM("auto")):
        result = temporal(table, objective, time="t")
        assert result.objective == gpuasm.cluster(table.iloc[:, 1:], objective).objective
        assert result.quality == pytest.approx(gpuasm.quality(table.iloc[:, 1:], result.labels, result.objective))


def test_a_resolution_is_chosen_where_each_slice_alone_is_sparse():
    result = temporal(drifting(200, 12, 200, churn=0), Modularity("auto"), time="t")
    assert result.n_clusters == 4
    assert adjusted_rand_score(result.nodes % 4, result.labels) > 0.8


def test_the_defaults_are_reported_and_follow_the_weights():
    table = drifting(24, 10, 30).drop_duplicates(["t", "source", "target"]).query("source < target")
    result, heavier = (temporal(table.assign(weight=factor * table["weight"]), time="t") for factor in (1, 1024))
    assert (result.objective, result.coupling) == (Modularity(), pytest.approx(table["weight"].mean()))
    assert np.array_equal(result.labels, heavier.labels)
    assert f"coupling {result.coupling:g}" in repr(pickle.loads(pickle.dumps(result)))


def test_tables_files_and_lists_of_graphs_agree(tmp_path):
    nx, pa = pytest.importorskip("networkx"), pytest.importorskip("pyarrow")
    table = drifting(24, 11, 30).drop_duplicates(["t", "source", "target"]).query("source < target")
    expected, parts = temporal(table, time="t", coupling=1), [rows.iloc[:, 1:] for _, rows in table.groupby("t")]
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "edges.csv", index=False)
    whole = nx.from_pandas_edgelist(table, edge_attr=True, create_using=nx.MultiGraph)
    for data in (tmp_path / "edges.csv", pa.table(table.to_dict("list")), table.set_index("t")):
        assert temporal(data, time="t", coupling=1, threads=1).to_frame().equals(expected.to_frame())
    for data in (parts, tuple(map(gpuasm.Graph, parts)), dict(enumerate(parts))):
        assert np.array_equal(temporal(data, coupling=1).to_frame(), expected.to_frame())
    graphs = [nx.from_pandas_edgelist(part, edge_attr=True) for part in parts]
    for result in (temporal(graphs, coupling=1), temporal(whole, time="t", coupling=1)):
        matrix = gains(table, copies_of(result), Modularity(), 1)
        assert result.quality == pytest.approx(score(matrix, result.labels))


WEEKS = pd.date_range("2025-12-22", periods=3, freq="7D")


@pytest.mark.parametrize(
    "times",
    [
        [-5, 9, 10],
        [0.5, 9.25, 10.0],
        ["week 2", "week 9", "week 10"],
        ["9:00", "9:30", "10:00"],
        ["2025-Q3", "2025-Q4", "2026-Q1"],
        ["2025-10-26T02:30+02:00", "2025-10-26T02:00+01:00", "2025-10-26T02:30+01:00"],
        WEEKS,
        WEEKS.date,
        WEEKS.tz_localize("UTC"),
        WEEKS.to_period("W"),
        pd.cut([1, 5, 9], 3),
        pd.Categorical(["spring", "fall", "winter"], ["spring", "summer", "fall", "winter"], ordered=True),
    ],
)
def test_times_of_any_type_are_put_in_order(times, tmp_path):
    table = pd.DataFrame({"when": times, "source": list("abc"), "target": list("xyz")})
    frame = temporal(table[::-1], time="when").to_frame()
    assert (frame["node"].tolist(), frame["time"][::2].tolist()) == (list("axbycz"), table["when"].tolist())
    if not isinstance(times, pd.Categorical | pd.PeriodIndex):
        table.to_csv(tmp_path / "edges.csv", index=False)
        table.to_parquet(tmp_path / "edges.parquet")
        for file in tmp_path.iterdir():
            assert temporal(file, time="when").nodes.tolist() == list("axbycz")


def clique(nodes):
    return list(combinations(nodes, 2))


def test_what_became_of_each_cluster():
    a, b, c = clique(range(6)), clique(range(6, 10)), clique(range(10, 13))
    slices = {"I": a + b + c, "II": clique(range(10)), "III": a + b + c, "IV": [], "V": c + clique(range(20, 22))}
    result = temporal(slices, CPM(0.4), coupling=0.1)
    assert result.changes().to_numpy(na_value="").tolist() == [
        ["I", 0, "new", 0, 6, 6, 0, ""],
        ["I", 1, "new", 0, 3, 3, 0, ""],
        ["I", 2, "new", 0, 4, 4, 0, ""],
        ["II", 0, "merged", 6, 10, 4, 0, ""],
        ["II", 1, "ended", 3, 0, 0, 3, ""],
        ["II", 2, "merged", 4, 0, 0, 4, 0],
        ["III", 0, "split", 10, 6, 0, 4, ""],
        ["III", 1, "back", 0, 3, 3, 0, ""],
        ["III", 3, "split", 0, 4, 4, 0, 0],
        ["IV", 0, "ended", 6, 0, 0, 6, ""],
        ["IV", 1, "ended", 3, 0, 0, 3, ""],
        ["IV", 3, "ended", 4, 0, 0, 4, ""],
        ["V", 1, "back", 0, 3, 3, 0, ""],
        ["V", 4, "new", 0, 2, 2, 0, ""],
    ]


def test_the_changes_add_up_and_the_picture_shows_each_flow():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    result = temporal(drifting(24, 12, 25, churn=0.2), time="t", coupling=0.2)
    frame, changes = result.to_frame(), result.changes()
    sizes = changes.query("after > 0").set_index(["time", "cluster"])["after"]
    assert sizes.to_dict() == frame.groupby(["time", "cluster"]).size().to_dict()
    assert (changes["before"] + changes["joined"] - changes["left"] == changes["after"]).all()
    flows = frame.merge(frame.assign(time=frame["time"] - 1), on=["node", "time"])
    assert len(result.plot().collections[1].get_paths()) == len(flows.drop(columns="node").drop_duplicates())
    pyplot.close("all")


@pytest.mark.parametrize("data", [[], [[], []], [sp.csr_array((2, 2))] * 9, {"t": [], "source": [], "target": []}])
def test_slices_without_edges(data):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    result = temporal(data, time="t" if isinstance(data, dict) else None)
    assert same_clusters(result.labels, result.nodes)
    assert (result.quality, len(result.changes())) == (0, len(result.to_frame()))
    assert result.plot().get_xlabel() == "time"
    pyplot.close("all")


def test_memory_follows_the_edges():
    """A number for each copy in each slice would take 2 GB."""
    random, times = np.random.default_rng(0), np.arange(20_000) // 3
    table = {"t": times, "source": times + random.integers(0, 4, 20_000), "target": times + 4}
    temporal({name: column[:300] for name, column in table.items()}, time="t", coupling=1)
    tracemalloc.start()
    result, peak = temporal(table, time="t", coupling=1), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(result.slices) == 6667
    assert peak < 1500 * len(result.labels)


def test_raw_timestamps_are_refused_and_rounded_ones_give_the_groups():
    random = np.random.default_rng(0)
    groups = 10 * random.integers(3, size=2000)
    ends = {name: groups + random.integers(10, size=2000) for name in ("source", "target")}
    table = pd.DataFrame(ends | {"t": random.integers(4 * 86_400, size=2000)})
    with pytest.raises(ValueError, match="Round the times"):
        temporal(table, time="t")
    found = temporal(table.assign(t=table["t"] // 86_400), time="t")
    assert found.n_clusters == 3 == len(set(zip(found.labels, found.nodes // 10, strict=True)))


TABLE = pd.DataFrame({"t": [1, 2], "source": ["a", "b"], "target": ["b", "c"]})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TABLE.assign(t=[1, None]), {}, "row 1 has no time"),
        (TABLE.assign(t=["x1", None]).to_dict("list"), {}, "row 1 has no time"),
        (TABLE.assign(t=[0.5, np.nan]).to_dict("list"), {}, "row 1 has no time"),
        (TABLE.assign(t=[WEEKS[0], pd.NaT]), {}, "row 1 has no time"),
        (TABLE.assign(t=["1", "nan"]), {}, "no time, but 'nan'"),
        (TABLE.assign(t=["Mon", "Tue"]), {}, "order of the times 'Mon', 'Tue'"),
        (TABLE.assign(t=["1/2/2025", "2/1/2025"]), {}, "order of the times"),
        (TABLE.assign(weight=[1, -1]), {}, "'b'.*'c'.*signed=True"),
        (TABLE, {"time": "year"}, 'time="year"'),
        (TABLE, {"time": None}, "time must name the column"),
        (TABLE, {"source": "t"}, "weight and time must be different"),
        (TABLE, {"layer": "t"}, "does not apply to time slices"),
        (TABLE, {"coupling": -1}, "coupling must be 0 or"),
        (TABLE, {"coupling": np.nan}, "coupling must be 0 or"),
        (TABLE, {"coupling": "1"}, "coupling must be a number"),
        (TABLE, {"objective": gpuasm.MapEquation()}, "MapEquation has no meaning on time slices"),
        (TABLE, {"backend": "cugraph"}, "cuGraph cannot couple"),
        (np.eye(2), {}, "time chooses a column"),
        ([TABLE], {}, "time chooses a column"),
        ([[(0, 1)], [(0, 1, -1)]], {"time": None}, "This is in slice 1"),
        ([np.ones((3, 3)), np.ones((4, 4))], {"time": None}, "the slices' matrices differ in size"),
        (TABLE.to_dict("list"), {"time": None}, "pass time="),
        ([gpuasm.Graph.from_layers([[(0, 1)]] * 2)], {"time": None}, "cannot have layers"),
    ],
)
def test_faults(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        temporal(data, **{"time": "t"} | options)
