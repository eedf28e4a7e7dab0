"""Tables in the layouts of common tools give the right graph, or advice that does, whatever the order of their rows."""

import io
import random
from functools import cache, partial
from itertools import pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pytest
from input_support import advice_in, both_ends, entries, followed, read_text
from pyarrow import csv

import gpuasm

# A header and a row. The ends are u and v, or s and t as names. w is a whole weight, x a fraction, i the row's
# number, c a clock, e a Unix time, r a relation, k a layer, and g and h the groups of the two ends.
READ = {
    "two columns": ("", "{u} {v}"),
    "two names": ("", "{s}\t{t}"),
    "three columns": ("", "{u} {v} {w}"),
    "three columns with commas": ("", "{u},{v},{x}"),
    "names and counts": ("", "{s},{t},{w}"),
    "dates": ("", "{s},{t},2021-03-0{k} 10:00:00"),
    "long ids": ("", "{big_u} {big_v}"),
    "long ids and weights": ("", "{big_u} {big_v} {w}"),
    "triples": ("", "{s}\t{r}\t{t}"),
    "a relation first": ("", "{r},{s},{t}"),
    "a relation last": ("", "{u},{v},{r}"),
    "KONECT": ("% asym positive\n% 9 9 9", "{u} {v} {w} {e}"),
    "STRING links": ("protein1 protein2 combined_score", "9606.{s} 9606.{t} {w}"),
    "STRING actions": ("item_id_a\titem_id_b\tmode\tis_directional\tscore", "{s}\t{t}\t{r}\tf\t{w}"),
    "STRING export": (
        "#node1\tnode2\tnode1_string_id\tnode2_string_id\thomology\tcoexpression\tcombined_score",
        "{s}\t{t}\t9606.P{u}\t9606.P{v}\t0\t0.{k}\t{x}",
    ),
    "MITAB": (
        "#ID(s) interactor A\tID(s) interactor B\tAlt. ID(s) interactor A\tAlt. ID(s) interactor B",
        "{s}\t{t}\t-\t-",
    ),
    "OmniPath": ("source,target,source_genesymbol,target_genesymbol,is_directed", "{s},{t},G{u},G{v},1"),
    "Hetionet": ("source\tmetaedge\ttarget", "Gene::{u}\t{r}\tGene::{v}"),
    "GraphRAG": (
        "id,human_readable_id,source,target,description,weight,combined_degree,text_unit_ids",
        "ab{i},{i},{s},{t},\"{s} knows {t}, well\",{x},{k}7,['f{i}']",
    ),
    "Gephi": ("Source,Target,Type,Id,Label,timeset,Weight", "{u},{v},Directed,{i},,,{w}"),
    "Gephi with labels": ("Source,Source Label,Target,Target Label,Weight", "{u},{s},{v},{t},{w}"),
    "WGCNA": ("fromNode\ttoNode\tweight\tdirection\tfromAltName\ttoAltName", "{s}\t{t}\t{x}\tundirected\tNA\tNA"),
    "GENIE3": ("regulatoryGene,targetGene,weight", "{s},{t},{x}"),
    "SCENIC": ("TF\ttarget\timportance", "{s}\t{t}\t{x}"),
    "correlations": ("geneA,geneB,correlation,p_value,FDR", "{s},{t},{x},0.0{k},0.{k}"),
    "R melt": ('"","Var1","Var2","value"', '"{i}","{s}","{t}",{x}'),
    "R sparse summary": ("i,j,x", "{u},{v},{x}"),
    "letters": ("s,t,w", "{u},{v},{w}"),
    "letters for a triple": ("h\tr\tt", "{s}\t{r}\t{t}"),
    "numbered letters": ("p1,p2,n", "{s},{t},{w}"),
    "numbered nodes": ("n1,n2", "{u},{v}"),
    "Spark": ("_c0,_c1,_c2", "{u},{v},{w}"),
    "pandas reset twice": ("level_0,index,u,v", "{i},{i},{u},{v}"),
    "pandas merged": ("paper,author_x,author_y", "p{i},{s},{t}"),
    "pandas repeated names": ("node,node.1,weight", "{u},{v},{w}"),
    "Neo4j relationships": (":START_ID(Person),:END_ID(Person),:TYPE,weight:float", "{u},{v},{r},{x}"),
    "Neo4j APOC": ("_start,_end,_type,since", "{u},{v},{r},201{k}"),
    "Neo4j query": ("n.name,r.weight,m.name", "{s},{x},{t}"),
    "Neptune": ("~id,~from,~to,~label", "e{i},{u},{v},{r}"),
    "LDBC": ("Person.id|Person.id|creationDate", "{u}|{v}|2010-03-1{k}T07:37:21"),
    "Reddit links": ("SOURCE_SUBREDDIT\tTARGET_SUBREDDIT\tPOST_ID\tTIMESTAMP", "{s}\t{t}\tp{i}\t2013-12-1{k} 16:39:58"),
    "MUSAE": ("numeric_id_1,numeric_id_2", "{u},{v}"),
    "transfers": ("hash,from_address,to_address,value,block_timestamp", "0x{i},{s},{t},{w},{e}"),
    "messages": ("date,sender,recipient,subject", "2001-05-0{k},{s},{t},about {i}"),
    "friends": ("user_id,friend_id", "{u},{v}"),
    "citations": ("citing_paper_id,cited_paper_id", "{u},{v}"),
    "clusters": ("cluster1,cluster2,weight", "{u},{v},{x}"),
    "unknown names": ("Quelle,Ziel", "{u},{v}"),
    "ends described": ("source_country,target_country,source,target", "c{g},c{h},{u},{v}"),
    "layers": ("layer,source,target,weight", "{k},{u},{v},{w}"),
    "typed endpoints": ("source,source_type,target,target_type", "{u},t{g},{v},t{h}"),
    "splink dedupe": ("match_weight,unique_id_l,unique_id_r,match_key", "{x},{u},{v},0"),
    "a type first": ("type,lender,borrower,amount", "{r},{s},{t},{x}"),
    "Cytoscape": ("SUID,interaction,name,weight", "{i},pp,{s} (pp) {t},{x}"),
}
ASKED = {
    "SNAP temporal": ("", "{u} {v} {e}"),
    "milliseconds": ("", "{u},{v},{e}000"),
    "a relation and a time": ("", "{s}\t{t}\t{r}\t{e}"),
    "BioGRID": (
        "#BioGRID Interaction ID\tEntrez Gene Interactor A\tEntrez Gene Interactor B\tBioGRID ID Interactor A\t"
        "BioGRID ID Interactor B\tExperimental System\tAuthor\tPubmed ID\tOrganism Interactor A\t"
        "Organism Interactor B\tScore\tSource Database",
        "{i}\t-\t9{v}\t{u}\t{v}\t{r}\tLee J (1997)\t900{k}\t9606\t9606\t-\tBIOGRID",
    ),
    "PrimeKG": ("relation,x_index,x_id,x_type,y_index,y_id,y_type", "{r},{u},{g},gene,{v},{h},gene"),
    "R saved twice": ('"","X","from","to"', '"{i}",{i},"{s}","{t}"'),
    "bike trips": (
        "ride_id,started_at,start_station_id,end_station_id,start_lat,end_lat,member_casual",
        "F{i}A,2020-01-0{k} 08:00,{u},{v},41.{u},41.{v},{r}",
    ),
    "flights": ("year,origin,destination,passengers", "201{k},{s},{t},{w}"),
    "spans": ("person,colleague,from,to", "{s},{t},199{k},200{k}"),
    "bytes": ("source,target,bytes", "{s},{t},{w}"),
    "a rate": ("from,to,calls_per_day", "{u},{v},{x}"),
    "a level": ("from,to,trust_level", "{u},{v},{w}"),
    "a distance": ("from,to,distance", "{u},{v},1{k}"),
    "flow records": ("src_ip,dst_ip,src_port,dst_port", "{s},{t},8{k},9{k}"),
    "SocioPatterns": ("", "{c}\t{u}\t{v}"),
    "SocioPatterns with classes": ("", "{c}\t{u}\t{v}\t{g}A\t{h}A"),
    "a Unix time first": ("", "{e} {u} {v}"),
    "row numbers": ("", "{i},{u},{v}"),
    "row numbers and weights": ("", "{i},{u},{v},{x}"),
    "a clock last": ("", "{u} {v} {i}0"),
    "Network Repository": ("", "{u},{v},{w},{e}"),
    "layer first": ("", "1 {u} {v} {w}"),
    "a layer at each end": ("", "{u} {k} {v} {k} {w}"),
    "named layers": ("", "{u} {r} {v} {r} {w}"),
    "numbered triples": ("", "{u}\t{r}\t{v}"),
    "an unusual relation": ("drug\teffect\tother", "{s}\t{r}\t{t}"),
    "a p-value": ("gene1,gene2,padj", "{s},{t},0.0{k}"),
    "a rank": ("source,target,rank", "{s},{t},{k}"),
    "an unknown measure": ("source,target,lift", "{s},{t},{x}"),
    "a database last": ("mirna,target,source", "{s},{t},db{k}"),
    "an unknown id": ("SUID,left_one,right_two", "{i},{u},{v}"),
    "ids of unknown things": ("lender_id,debtor_id", "{u},{v}"),
    "OSMnx": ("u,v,key,osmid,highway,length", "{u},{v},0,7{i},{r},1{k}.5"),
    "an id and unknown names": ("id,hero,ally,n_scenes", "{i},{s},{t},{w}"),
    "a rare header": ("Hero,Sidekick", "{s},{t}"),
}
SHAPES = {"small": (25, 90), "dense": (60, 1200), "sparse": (3000, 4000), "hub": (3000, 1500)}


@cache
def rows(shape, order):
    rng, (n_nodes, n_edges) = random.Random(shape), SHAPES[shape]
    pairs = {tuple(sorted(rng.sample(range(1, n_nodes), 2))) for _ in range(n_edges)}
    pairs = sorted(pairs | {(1, v) for v in range(2, 1300) if shape == "hub"})
    pairs = pairs if order == "sorted" else rng.sample(pairs, len(pairs))
    return [
        {"u": u, "v": v, "s": f"N{u}q", "t": f"N{v}q", "g": u % 4, "h": v % 4, "i": i + 1, "k": rng.randint(1, 3)}
        | {"w": 1 + int(rng.expovariate(0.3)), "x": rng.randint(1, 63) / 64, "r": rng.choice(["likes", "knows"])}
        | {"c": 28820 + i // 5 * 20, "e": 1_300_000_000 + rng.randrange(10**8)}
        | {"big_u": 10**9 + 9973 * u, "big_v": 10**9 + 9973 * v}
        for i, (u, v) in enumerate(pairs)
    ]


def saved(layout, shape, order):
    header, row = layout
    return "\n".join([header, *(row.format_map(each) for each in rows(shape, order))]).lstrip("\n") + "\n"


def is_right(graph, layout, shape, order):
    """Whether it has the rows' edges and weights, however it spells the ids."""
    weight = next((key for key in "wx" if f"{{{key}}}" in layout[1]), None)
    expected = both_ends((row["u"], row["v"], row.get(weight, 1)) for row in rows(shape, order))

    def number(node):
        node = int(str(node).removeprefix("9606.").removeprefix("Gene::").strip("Nq"))
        return node if node < 10**9 else (node - 10**9) // 9973

    try:
        return {(number(u), number(v)): w for (u, v), w in entries(graph).items()} == expected
    except ValueError:
        return False


each_shape = pytest.mark.parametrize(("shape", "order"), [(s, o) for s in SHAPES for o in ("sorted", "shuffled")])


@each_shape
@pytest.mark.parametrize("name", READ)
def test_an_ordinary_file_needs_no_option(name, shape, order):
    assert is_right(read_text(saved(READ[name], shape, order)), READ[name], shape, order)


@each_shape
@pytest.mark.parametrize("name", ASKED)
def test_an_unclear_file_is_read_right_or_its_advice_is(name, shape, order):
    def graphs(read):
        try:
            yield read()
        except ValueError as error:
            assert "  column  0" in str(error)
            for advice in advice_in(error):
                yield from graphs(followed(partial(partial, read), advice))

    read = partial(read_text, saved(ASKED[name], shape, order))
    assert any(is_right(graph, ASKED[name], shape, order) for graph in graphs(read))


@pytest.mark.parametrize("name", [name for name, (header, _) in (READ | ASKED).items() if header[:1] not in "%"])
@pytest.mark.parametrize("convert", [pa.table, pa.Table.to_pandas, pa.Table.to_pydict])
def test_a_table_in_memory_fares_as_its_file_does(name, convert):
    header, _ = layout = (READ | ASKED)[name]
    text, separator = saved(layout, "dense", "sorted"), next(mark for mark in "\t|, " if mark in header)
    table = convert(csv.read_csv(io.BytesIO(text.encode()), parse_options=csv.ParseOptions(delimiter=separator)))
    if len(table) and isinstance(table, dict) and len(table) <= header.count(separator):
        pytest.skip("a dict cannot repeat a name")

    def outcome(make):
        try:
            return entries(make())
        except ValueError as error:
            return advice_in(error)

    assert outcome(lambda: gpuasm.Graph(table)) == outcome(
        lambda: read_text(text, header=None if "#" in header else True)
    )


@pytest.mark.parametrize("seed", range(150))
def test_plain_files_of_random_graphs_are_read_with_no_option(seed):
    """Whole weights of any range, hubs, loops and every order."""
    rng = np.random.default_rng(seed)
    n_nodes, n_edges, first = int(10 ** rng.uniform(1, 4)), int(10 ** rng.uniform(1, 3.4)), rng.choice([0, 1, 1000])
    ends = first + (n_nodes * rng.random((n_edges, 2)) ** rng.choice([1, 3])).astype(int)
    ends = np.unique(np.sort(ends) if seed % 2 else ends, axis=0)
    ends = rng.permutation(ends) if seed % 3 == 0 else ends[np.argsort(ends[:, seed % 3 - 1], kind="stable")]
    edges = np.column_stack([ends, rng.integers(1, rng.choice([2, 6, 100, n_nodes]), len(ends))]).tolist()
    text = "".join(" ".join(map(str, edge)) + "\n" for edge in edges)
    assert entries(read_text(text)) == entries(gpuasm.Graph.from_edges(*zip(*edges, strict=True)))


@pytest.mark.parametrize(
    "text",
    [
        "userId,movieId,rating,timestamp\n1,1,4.0,964982703\n2,1,3.5,964981247\n",
        "user,item\n" + "".join(f"{at // 600},{5000 + at}\n" for at in range(1500)) + "5001,7000\n",
        ":START_ID(Actor),:END_ID(Movie)\n1,2\n2,3\n",
        "# user item rating\n1 2 5\n2 3 1\n",
    ],
)
def test_two_sides_are_refused_only_if_they_share_an_id(text):
    for options in ({}, {"source": 0, "target": 1}):
        with pytest.raises(ValueError, match=r"(?s)share ids.*bipartite=True"):
            read_text(text, **options)
    header, *lines = text.splitlines()
    graph = read_text("\n".join([header, *(f"u{line}" for line in lines)]))
    assert graph.n_edges == len(lines)
    assert read_text("user_id,item_id\n1,101\n2,101\n").n_nodes == 3


@pytest.mark.parametrize("names", ["gene{}", "G{}", "{}", "IL{}"])
@pytest.mark.parametrize("values", ["counts", "reals", "flags"])
@pytest.mark.parametrize("index", [False, True])
def test_samples_by_features_are_no_graph(names, values, index):
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    cells = {
        "counts": rng.poisson(2, (1000, 20)),
        "reals": rng.random((1000, 20)),
        "flags": rng.integers(0, 2, (40, 5)),
    }
    frame = pd.DataFrame(cells[values]).rename(columns=names.format, index="cell{}".format)
    with pytest.raises(ValueError, match=r"samples by features, use gpuasm\.sklearn\.GraphClustering"):
        gpuasm.Graph(frame.reset_index() if index else frame)
    with pytest.raises(ValueError, match="GraphClustering"):
        read_text(frame.to_csv(index=index))


@pytest.mark.parametrize("n_rows", [40, 1500])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Id,Label", "{i},{s}"),
        ("node,cluster", "{i},{k}"),
        ("node,cluster", "{s},{k}"),
        ("name,group", "{s},g{k}"),
        ("id,group", "{i},{k}"),
        ("name,age", "{s},{age}"),
        ("id,age,city", "{i},{age},c{k}"),
        ("id,x,y", "{i},{age},{k}"),
        ("", "{s} {k}"),
        ("income,spending", "{age}.{i},{k}.{age}5"),
    ],
)
def test_a_table_of_nodes_is_asked_about(header, row, n_rows):
    numbers = [*range(n_rows), *[0] * ("income" in header)]  # measurements may repeat
    lines = [row.format(i=i, s=f"N{i}q", k=i % 3, age=18 + i * 7 % 50) for i in numbers]
    text = "\n".join([header, *lines])
    with pytest.raises(ValueError, match=r"table of nodes|seldom have decimals") as refusal:
        read_text(text)
    assert followed(partial(read_text, text), advice_in(refusal.value)[0]).volume == 2 * len(lines)


@pytest.mark.parametrize("n_rows", [40, 1500])
@pytest.mark.parametrize("header", ["", "id,parent_id", "employee,manager", "hijo,padre", "node,neighbour"])
@pytest.mark.parametrize("name", ["{}", "N{}q"])
def test_a_tree_has_a_row_for_each_node_and_is_a_graph(header, name, n_rows):
    edges = [(name.format(i + 5), name.format(i // 3 + 4)) for i in range(n_rows)]
    text = "\n".join([header, *map(",".join, edges)])
    assert read_text(text, header=bool(header)).n_edges == n_rows


@pytest.mark.parametrize("name", ["{}", "N{}q", "0704.{:04}"])
def test_a_file_that_starts_with_all_the_followers_of_a_hub_is_a_graph(name):
    edges = [(i, 1) for i in range(2, 1500)] + [(1, 2), (2, 3)]
    assert read_text("".join(f"{name.format(u)} {name.format(v)}\n" for u, v in edges)).n_nodes == 1499


@pytest.mark.parametrize(
    ("header", "row", "order"), [("0,1", "{u},{v}", "shuffled"), ("0,1,2", "{u},{v},{x}", "sorted")]
)
def test_pandas_numbered_header_is_asked_about_where_it_stands_out(header, row, order):
    text = saved((header, row), "dense", order)
    text += "0,7" + ",0.5" * ("x" in row) + "\n"
    with pytest.raises(ValueError, match="line 1 may be a header") as refusal:
        read_text(text)
    graph = followed(partial(read_text, text), advice_in(refusal.value)[0])
    assert entries(graph) == entries(read_text(text.removeprefix(header)))


@pytest.mark.parametrize("make", ["path_graph", "cycle_graph", "wheel_graph", "binomial_tree", "ladder_graph"])
def test_edges_that_start_like_pandas_header_are_read(make):
    edges = list(getattr(pytest.importorskip("networkx"), make)(7).edges)
    for ordered in (edges, sorted(edges), sorted(edges, key=lambda edge: edge[::-1])):
        assert entries(read_text("".join(f"{u},{v}\n" for u, v in ordered))) == both_ends(edges)


@pytest.mark.parametrize(
    "layout",
    [
        ("", "({u}, {v})"),
        ("", "[{u}, {v}],"),
        ("", "('{s}', '{t}')"),
        ("", "{u}: {v}"),
        ("", "{u}\t{v},{k},{w}"),
        ("node,neighbors", '{u},"[{v}, {k}]"'),
        ("source,target", "{u},{v} {k}"),
        ("source,target", "{s},{t};N1q"),
    ],
)
def test_ends_wrapped_in_punctuation_or_listed_in_a_cell_are_refused(layout):
    text = saved(layout, "small", "shuffled")
    with pytest.raises(ValueError, match="two bare ids") as refusal:
        read_text(text)
    assert followed(partial(read_text, text), advice_in(refusal.value)[0]).volume == 2 * len(rows("small", "shuffled"))


def test_a_row_of_neighbours_for_each_node_is_told_so():
    with pytest.raises(ValueError, match="lists of nodes"):
        read_text("node,neighbors\n" + "".join(f'{at},"[{at + 1}, {at + 2}]"\n' for at in range(40)))


@pytest.mark.parametrize("row", ["user:{u}\titem:{v}", "Lee, {s}\tLee, {t}", "({u}, 0)\t({v}, 0)", "{s}\t{t} (2001)"])
def test_punctuation_that_is_part_of_the_ids_is_kept(row):
    text = saved(("from\tto", row), "small", "shuffled")
    assert entries(read_text(text)) == both_ends(line.split("\t") for line in text.splitlines()[1:])


@pytest.mark.parametrize(
    "name",
    [
        "bytes",
        "calls_per_day",
        "trust_level",
        "mismatches",
        "delays",
        "dissimilarity_score",
        "travel_time",
        "travel_time_total",
        "distance",
        "weighted_distance",
        "jaccard_index",
        "label",
        "n_errors",
        "minutos",
    ],
)
@pytest.mark.parametrize("first", [1, 1900, 10**9])
def test_numbers_under_any_other_name_are_neither_weights_nor_dropped(name, first):
    text = f"from,to,{name}\n" + "".join(f"{at},{at + 1},{first + at % 50}\n" for at in range(60))
    with pytest.raises(ValueError, match=f"whether to weigh the edges by '{name}'"):
        read_text(text)
    assert read_text(text, weight=False).volume == 120


@pytest.mark.parametrize("late", ["5", "x"])
@pytest.mark.parametrize("header", ["", "source,target,score\n", "source,target,bytes\n"])
def test_a_column_is_judged_by_all_its_rows(header, late):
    """It is empty for far longer than the first rows."""
    text = header + "".join(f"{at},{at + 1},\n" for at in range(5, 2000)) + f"1,2,{late}\n"
    for read in (
        (partial(read_text, text), lambda: gpuasm.Graph(csv.read_csv(io.BytesIO(text.encode()))))
        if header
        else [partial(read_text, text)]
    ):
        if late == "x":
            assert read().n_edges == 1996
        else:
            with pytest.raises(ValueError, match=r"has no weight|weight nan|whether to weigh"):
                read()


@pytest.mark.parametrize("name", [*READ, *ASKED])
def test_the_order_of_the_rows_never_changes_the_outcome(name):
    """Sorted by each column in turn, the first 1,000 rows are as unlike the rest as they can be."""
    header, row = (READ | ASKED)[name]

    def outcome(ordered):
        try:
            return entries(read_text("\n".join([header, *(row.format_map(each) for each in ordered)])))
        except ValueError as error:
            return advice_in(error)

    shuffled = rows("hub", "shuffled")
    expected = outcome(shuffled)
    for key in [key for key in "uvwxiekr" if f"{{{key}}}" in row or key == "v"]:
        assert outcome(sorted(shuffled, key=itemgetter(key), reverse=key in "vx")) == expected


def test_a_column_before_the_chosen_ends_is_asked_about_and_not_offered():
    text = "".join(f"{20 * at} {u} {v}\n" for at, (u, v) in enumerate([(1, 2), (2, 3), (1, 3)], 1))
    with pytest.raises(ValueError, match="whether to weigh the edges by column 0") as refusal:
        read_text(text, source=1, target=2)
    assert advice_in(refusal.value) == ["weight=False"]


@pytest.mark.parametrize(
    "header", ["chrom1,start1,end1,chrom2,start2,end2,count", "chr_a,pos_a,end_a,chr_b,pos_b,end_b,n"]
)
def test_a_node_of_a_contact_map_is_a_chromosome_and_a_start(header):
    read = partial(read_text, f"{header}\nchr1,0,10,chr1,10,20,2\nchr1,10,20,chr2,0,10,3\nchr2,0,10,chr2,10,20,4\n")
    with pytest.raises(ValueError, match="same id under different") as refusal:
        read()
    nodes = [("chr1", 0), ("chr1", 10), ("chr2", 0), ("chr2", 10)]
    expected = both_ends((*pair, weight) for pair, weight in zip(pairwise(nodes), (2, 3, 4), strict=True))
    assert entries(followed(read, *advice_in(refusal.value))) == expected


@pytest.mark.parametrize("header", ["shop_l,id_l,shop_r,id_r", "db1,id1,db2,id2"])
def test_ids_that_repeat_under_any_text_before_them_are_asked_about(header):
    read = partial(read_text, f"{header}\na,1,b,2\nb,1,a,3\n")
    with pytest.raises(ValueError, match="same id under different") as refusal:
        read()
    assert [followed(read, advice).n_nodes for advice in advice_in(refusal.value)] == [4, 3]
    assert read_text(f"{header}\na,1,b,2\na,1,a,3\n").n_nodes == 3


@pytest.mark.parametrize("index", [[5, 9, 7], ["x", "y", "z"]])
@pytest.mark.parametrize("name", [None, "weight", "source", "rank"])
def test_a_recorded_index_is_no_end_and_no_weight(index, name, tmp_path):
    pd = pytest.importorskip("pandas")
    pd.DataFrame({"one": [1, 2, 3], "other": [2, 3, 1]}, pd.Index(index, name=name)).to_parquet(tmp_path / "edges")
    assert entries(gpuasm.read(tmp_path / "edges")) == both_ends([(1, 2), (2, 3), (3, 1)])


def test_a_table_grouped_by_its_ends_keeps_them(tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"source": [1, 1, 2], "target": [2, 2, 3]}).value_counts().to_frame()
    frame.to_parquet(tmp_path / "edges")
    assert entries(gpuasm.read(tmp_path / "edges")) == both_ends([(1, 2, 2), (2, 3, 1)])


@pytest.mark.parametrize("given", [{"source": "b"}, {"target": "c"}, {"source": "c"}])
def test_one_chosen_end_finds_the_other(given):
    table = {"kind": ["x", "y", "x"], "b": ["p", "q", "r"], "c": ["q", "r", "p"]}
    assert entries(gpuasm.Graph(table, **given)) == both_ends(zip(table["b"], table["c"], strict=True))


def test_an_id_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(ValueError, match=r"line 2 has the id 1\.23457E\+11, which a spreadsheet has rounded"):
        read_text("1,2\n2,1.23457E+11\n")
    assert read_text("from,to\n1e+05,1.2e+07\n100000,7\n").nodes.tolist() == [7, 100_000, 12_000_000]


def test_the_rows_in_a_refusal_cannot_drive_a_terminal():
    with pytest.raises(ValueError, match="whether to weigh") as refusal:
        read_text(f"source,target,\x1b[2J\n\x1b[31m,{'b' * 500},0.5\n")
    assert "\x1b" not in str(refusal.value)
    assert len(str(refusal.value)) < 500
