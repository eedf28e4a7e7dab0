import bz2
import csv
import gzip
import io
import lzma
import random

import numpy as np
import pytest
from input_support import EDGES, both_ends, entries, read_text

import gpuasm
from gpuasm.io import streams

NAMES = {1: "Ann", 2: "Bob", 4: "NA", 5: "007", 10: "Zoë", 30: "7"}
NAMED_EDGES = [(NAMES[source], NAMES[target], weight) for source, target, weight in EDGES]

# For each way to save: the text above the rows, and a row. `c` is the weight with a decimal comma, `i` counts rows.
WAYS = {
    "csv": ("source,target,weight\n", "{s},{t},{w}\n"),
    "no header": ("", "{s},{t},{w}\n"),
    "tsv": ("From\tTo\tValue\n", "{s}\t{t}\t{w}\n"),
    "spaces": ("", "{s} {t} {w}\n"),
    "aligned": ("  SRC  DST\tW \n", "   {s} \t {t}    {w}  \n"),
    "bars": ("", "{s}|{t}|{w}\n"),
    "padded": ("source , target , weight\n", " {s} , {t}, {w} \n"),
    "quoted": ('"source","target","weight"\n', '"{s}","{t}","{w}"\n'),
    "quoted and padded": ('"source", "target", "weight"\n', '"{s}", "{t}", {w}\n'),
    "semicolons": ("source;target;weight\n", "{s};{t};{w}\n"),
    "decimal comma": ("Quelle;Ziel;Gewicht\n", "{s};{t};{c}\n"),
    "decimal comma, no header": ("", "{s};{t};{c}\n"),
    "decimal comma, tabs": ("", "{s}\t{t}\t{c}\n"),
    "decimal comma, spaces": ("", "{s} {t} {c}\n"),
    "decimal comma, quoted": ("", '{s},{t},"{c}"\n'),
    "exponents": ("", "{s},{t},{w:+.5E}\n"),
    "crlf": ("source,target,weight\r\n", "{s},{t},{w}\r\n"),
    "cr": ("source,target,weight\r", "{s},{t},{w}\r"),
    "bom": ("\ufeffsource,target,weight\n", "{s},{t},{w}\n"),
    "bom, no header": ("\ufeff", "{s},{t},{w}\n"),
    "blank lines": ("\n\nsource,target,weight\n\n", "{s},{t},{w}\n  \n\n"),
    "empty rows": ("source,target,weight\n,,\n", '{s},{t},{w}\n,,\n"","",""\n'),
    "comments": ('# made by "me, today\n%also this\n', "{s},{t},{w}\n# a, b, c\n"),
    "comments after rows": ("", "{s} {t} {w} # row {i}\n"),
    "title": ("Who knows whom, 2024\n\nsource,target,weight\n", "{s},{t},{w}\n"),
    "padded title": ("Friends,,\n,,\nleft,right,calls\n", "{s},{t},{w}\n"),
    "title as wide as the table": ("My edge list\nsource target weight\n", "{s} {t} {w}\n"),
    "title, no header": ("Friends\n", "{s}\t{t}\t{w}\n"),
    "excel hint": ("sep=;\nsource;target;weight\n", "{s};{t};{w}\n"),
    "excel hint, no header": ("sep=,\n", "{s},{t},{w}\n"),
    "other order": ("Weight,Target,Source\n", "{w},{t},{s}\n"),
    "trailing separator": ("source,target,weight\n", "{s},{t},{w},\n"),
    "trailing separator, no header": ("", "{s},{t},{w},\n"),
    "gephi": ("Source,Target,Type,Id,Label,Weight\n", "{s},{t},Undirected,{i},,{w}\n"),
    "notes with line breaks": ("source,target,note,weight\n", '{s},{t},"one,\n# two ""x""\n",{w}\n'),
    "snap": ("# Nodes: 6\n# FromNodeId\tToNodeId\tWeight\n", "{s}\t{t}\t{w}\n"),
    "numpy header": ("# weight source target\n", "{w} {s} {t}\n"),
    "marked header": ("#weight,source,target\n", "{w},{s},{t}\n"),
    "konect": ("% sym positive\n% 7 6 6\n", "{s} {t}  {w} 1247658439 \n"),
    "write.csv": ('"","V1","V2","V3"\n', '"{i}","{s}","{t}",{w}\n'),
    "write.table": ('"from" "to" "weight"\n', '"{i}" "{s}" "{t}" {w}\n'),
    "pandas index": (",0,1,2\n", "{i},{s},{t},{w}\n"),
    "networkx": ("", "{s} {t} {{'colour': 'dark red', 'weight': {w}}}\n"),
    "joined with cat": ("", "source,target,weight\n{s},{t},{w}\n"),
}


def saved(way, edges):
    head, row = WAYS[way]
    rows = (row.format(s=s, t=t, w=w, c=str(w).replace(".", ","), i=i) for i, (s, t, w) in enumerate(edges))
    return head + "".join(rows)


@pytest.mark.parametrize("edges", [EDGES, NAMED_EDGES], ids=["integers", "names"])
@pytest.mark.parametrize("way", WAYS)
def test_every_ordinary_way_to_save_gives_the_same_graph_and_labels(way, edges):
    shuffled = random.Random(way).sample(edges, len(edges))
    for text in (saved(way, edges), saved(way, shuffled).rstrip("\r\n")):
        graph = read_text(text)
        assert entries(graph) == both_ends(edges)
        assert graph.nodes.tolist() == sorted({node for edge in edges for node in edge[:2]})
        assert gpuasm.cluster(graph).labels.tolist() == gpuasm.cluster(edges).labels.tolist()


@pytest.mark.parametrize("way", WAYS)
def test_blocks_can_end_anywhere(way, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 150)
    edges = [(at, at * 7 % 90, at % 4 + 0.5) for at in range(150)] + [("late", 3, 1.0)]
    assert entries(read_text(saved(way, edges))) == both_ends((str(s), str(t), w) for s, t, w in edges)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_known_by_its_bytes_and_damage_is_reported(module):
    packed = module.compress(saved("csv", EDGES * 50).encode())
    assert entries(read_text(packed)) == both_ends(EDGES * 50)
    with pytest.raises(ValueError, match="truncated or damaged"):
        read_text(packed[:-12])


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("a,b\nb,c\n", [("a", "b"), ("b", "c")]),
        ("Zo\u00eb,Cy\nZoe\u0308,Di\nCy\u00a0,Di\n", [("Zoë", "Cy"), ("Zoë", "Di"), ("Cy", "Di")]),
        ("Bo Li,Cy\nBo\u00a0Li,Di\n", [("Bo Li", "Cy"), ("Bo Li", "Di")]),
        ("a b\n", [("a", "b")]),
        ("u,v\n1,2\n", [(1, 2)]),
        ("NA,1\n1,2\n", [("NA", "1"), ("1", "2")]),
        ("from,to\nto,be\n", [("from", "to"), ("to", "be")]),
        ("node1,node2\nnode3,node4\n", [("node1", "node2"), ("node3", "node4")]),
        ("gene1,gene2\nTP53,MDM2\n", [("TP53", "MDM2")]),
        ("Ann,Bob,2\nCy,Di,3\n", [("Ann", "Bob", 2), ("Cy", "Di", 3)]),
        ("Ann Lee,Bob Ray\nBob Ray,Cy Fox\n", [("Ann Lee", "Bob Ray"), ("Bob Ray", "Cy Fox")]),
        ("Lee, Ann\tRay, Bob\n", [("Lee, Ann", "Ray, Bob")]),
        ('"Ann Lee"  "Bob  Ray" 2\n', [("Ann Lee", "Bob  Ray", 2)]),
        ('" a","say ""hi"", ok"\n5" disk,O\'Neil\n', [(" a", 'say "hi", ok'), ('5" disk', "O'Neil")]),
        ("gi|1,gi|2\ngi|2,gi|3\n", [("gi|1", "gi|2"), ("gi|2", "gi|3")]),
        ("# tags\n#ai,#ml\n#ml,C#\n", [("#ai", "#ml"), ("#ml", "C#")]),
        ("1,2\n#2,3\n3,4\n", [(1, 2), (3, 4)]),
        ("1 2\t5\n2 3\t6\n", [(1, 2, 5), (2, 3, 6)]),
        ("Ann,Bob\nCy,5\n", [("Ann", "Bob"), ("Cy", "5")]),
        ("Ann,Bob\nCy,5\n6,7\nDi,Ed\n8,9\n", [("Ann", "Bob"), ("Cy", "5"), ("6", "7"), ("Di", "Ed"), ("8", "9")]),
        ("from\tto\n1\ta\tb\n2\tb\tc\n", [("a", "b"), ("b", "c")]),
        ("calls,id_1,id_2\n5,1,2\n", [(1, 2, 5)]),
        ("1;2;1\u00a0250,5\n2;3;2 000\n", [(1, 2, 1250.5), (2, 3, 2000)]),
        ("u,v\nAnn,Bob\n", [("Ann", "Bob")]),
        ("u,v\nw,x\n", [("u", "v"), ("w", "x")]),
        ("node_1,node_2\nnode3,node4\n", [("node3", "node4")]),
        ('"Lee, Ann" "Wu, Ed"\n', [("Lee, Ann", "Wu, Ed")]),
        ("1000000000000 7\n", [(10**12, 7)]),
        ("007,7\n7,+7\n", [("007", "7"), ("7", "+7")]),
        ("99999999999999999999,1\n", [("99999999999999999999", "1")]),
        ("=1+1,'=1+1\n", [("=1+1", "'=1+1")]),
        ("0 1 {}\n1 2 {'weight': np.float64(0.5)}\n", [(0, 1, 1), (1, 2, 0.5)]),
        ("1,2,\n2,3,\n", [(1, 2), (2, 3)]),
        ("source,target,type\n1,2,friend\n", [(1, 2)]),
        ("source,target,weight\n", []),
        ("# no edges yet\n", []),
        ('1,2,"1,234.5"\n2,3,"2,000"\n', [(1, 2, 1234.5), (2, 3, 2000)]),
        ("1;2;1.234,5\n2;3;2.000\n", [(1, 2, 1234.5), (2, 3, 2000)]),
        ("1,2,1\n" * 300 + "2,3,0.4\n", [(1, 2, 300), (2, 3, 0.4)]),
    ],
)
def test_lines_that_could_be_misread(text, edges):
    assert entries(read_text(text)) == both_ends(edges)


@pytest.mark.parametrize(
    ("text", "message", "options", "edges"),
    [
        ("1;2;1,234\n", "line 1 has the weight 1,234.*decimal=", {"decimal": ","}, [(1, 2, 1.234)]),
        ("1;2;5\n2;3;1.234\n", "line 2 has the weight 1.234", {"decimal": ","}, [(1, 2, 5), (2, 3, 1234)]),
        ("a,b\n#c,a\n", "line 2 .* comment or a row", {"comment": ""}, [("a", "b"), ("#c", "a")]),
        ("a,b\n#c,a\n", "line 2 .* comment or a row", {"comment": "#"}, [("a", "b")]),
        ("a,b\nc,d\nstart,end\ne,f\n", "line 3 .* header below a title", {"skip_rows": 2}, [("e", "f")]),
        ("a pp b\n", "which columns hold the edges", {"source": 0, "target": 2}, [("a", "b")]),
        ("1:2\n2:3\n", "a source and a target column", {"separator": ":"}, [(1, 2), (2, 3)]),
        ("3\n1 2\n2 3\n", "line 1 .* has 1 column where", {"skip_rows": 1}, [(1, 2), (2, 3)]),
        ("é,b\n".encode("cp1252"), "not text in utf-8.*encoding=", {"encoding": "cp1252"}, [("é", "b")]),
        ("é,b\r\n".encode("utf-16"), "not text in utf-8.*encoding=", {"encoding": "utf-16"}, [("é", "b")]),
    ],
)
def test_an_ambiguous_file_is_refused_and_an_option_settles_it(text, message, options, edges):
    with pytest.raises(ValueError, match=message):
        read_text(text)
    assert entries(read_text(text, **options)) == both_ends(edges)


@pytest.mark.parametrize("seed", range(200))
def test_tables_of_awkward_names_are_read_exactly(seed):
    rng = random.Random(seed)
    names = ["NA", "007", "7", "1.5", "Ann Lee", "Lee, Ann", 'say "hi"', "a;b", "x|y", "C#", "5%", "é", "-", "w", "id"]
    edges = [(*sorted(rng.sample(names, 2)), rng.choice([1, 0.5, 1234])) for _ in range(rng.randint(1, 30))]
    edges = [edge[: 2 + seed % 2] for edge in [*edges, ("é", "z", 1)]]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer.writerows([["source", "target", "weight"][: 2 + seed % 2], *edges])
    assert entries(read_text(text.getvalue())) == both_ends(edges)


@pytest.mark.parametrize("seed", range(20))
def test_a_node_without_edges_may_stand_on_a_line_of_its_own(seed):
    rng = random.Random(seed)
    name, separator, weight = rng.choice([int, "n{}q".format]), rng.choice(" \t,"), rng.choice([(), (0.5,)])
    edges, lone = [(name(at), name((at + 1) % 9), *weight) for at in range(9)], [(name(20),), (name(30),)]
    graph = read_text("".join(separator.join(map(str, row)) + "\n" for row in rng.sample(edges + lone, 11)))
    assert (entries(graph), graph.nodes.tolist()) == (both_ends(edges), sorted(map(name, [*range(9), 20, 30])))


def test_options_override_the_header():
    assert "took the first row, 'cat,dog', for data and not for a header" in read_text("cat,dog\nAnn,Bob\n").notes
    assert entries(read_text("cat,dog\nAnn,Bob\n", header=True)) == both_ends([("Ann", "Bob")])
    assert entries(read_text("cat,dog\nAnn,Bob\n", source="dog", target="cat")) == both_ends([("Ann", "Bob")])
    assert entries(read_text("from,to\na,b\n", header=False)) == both_ends([("from", "to"), ("a", "b")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("from,to\n1,2\n2,NA\n3,NA\n4,5\n", "line 3 has the id NA, which among numbers is a missing value"),
        ("1 2\n\\N 3\n4 5\n", "line 2 .* a missing value"),
        ("# c\n1,2\n\n2,3\n3\n5,6\n", r"line 5 \('3'\) has 1 column where"),
        ("source,target\n1,2\n2,3\n4\n5,6\n", r"line 4 \('4'\) has 1 column where other lines have 2"),
        ("1,2\n2,3\n4 5\n", "line 3 .* has 1 column where"),
        ("1 2\n2 3\nEnd\n", "line 3 .* has 1 column where"),
        ("1 2\n2 3 5\n3 4 5\n", "line 1 .* has 2 columns"),
        ("a,b\nb,c,5\nc,d,5\n", "line 1 .* has 2 columns"),
        ("1,2\n#N/A,3\n", "line 2 .* comment or a row"),
        ("target,weight\na,1\nb,2\n", "needs a source and a target column"),
        ("source,weight,date\na,1,2024-01-15\nb,2,2024-01-16\n", "which columns hold the edges"),
        (",a,b,c\na,0,1,0\nb,1,0,#DIV/0!\nc,0,1,0\n", "line 3 has the weight '#DIV/0!'"),
        (",2,3\n4,5,6\n", "line 1 has no source"),
        ("source target\n7 2 1\n7 3 1\n", "header on line 1 has 2 columns"),
        ("source,target\n1,2\n\n3,\n", "line 4 has no target"),
        ("source,target,weight\n1,2,1\n2,3,\n", "line 3 has no weight"),
        ('source,target,note,weight\n1,2,"x\ny",1\n2,3,z,NA\n', "line 4 has the weight 'NA'"),
        ("a,b,NA\nc,d,1\n", "line 1 has the weight 'NA'"),
        ("a,b,1\nb,c,nan\n", r"edge \('b', 'c'\) has the weight nan"),
        ("1,2,-inf\n", r"edge \(1, 2\) has the weight -inf"),
        ("1;2;0,5\n2;3;0.5\n", "line 1 has the weight '0,5'.*decimal mark"),
        ("source,target,weight\n1,2,0,5\n2,3,1,5\n", "3 columns.* 4"),
        ('source,target,note\n1,2,"open\n2,3,x\n', "line 2 opens a quote"),
        ("1,2.0\n2,3.0\n", "both as 2 and as 2.0"),
        ("0 1 0 0 1\n" * 5, "matrix is not symmetric"),
        ("1,2\n" + "x" * (2**20 + 1) + ",3\n", "longer than the limit"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (bytes(5000), "binary"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_names_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


def test_an_endless_line_is_refused_without_reading_it_all():
    stream = io.BytesIO(b"x" * 2**25)
    with pytest.raises(ValueError, match="longer than the limit"):
        gpuasm.read(stream)
    assert stream.tell() < 2**23


def test_the_notes_say_how_the_file_was_read():
    assert read_text("Calls\nsource;target;day;weight\n1;2;x;1\n2;1;y;2\n").notes == (
        "separated by semicolons, with a header",
        "skipped 1 line above the table, starting 'Calls'",
        "source is 'source', target is 'target', weight is 'weight'; not used: 'day'",
        "dropped direction",
        "added up 1 repeated edge",
    )


@pytest.mark.parametrize(
    "options",
    [
        {"format": "csv2"},
        {"separator": "::"},
        {"decimal": "x"},
        {"encoding": "klingon"},
        {"skip_rows": -1},
        {"key": "x"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read_text("1,2\n", **options)
