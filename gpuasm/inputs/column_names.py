"""What the names of a table's columns say. docs/inputs.md lists the names that decide anything."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SOURCES = _set("source src from start origin orig sender")
_TARGETS = _set("target dst dest destination tgt trg to end receiver recipient")
_IDS = _set("id ids uid idx index name key")
PLAIN = _IDS | {"node", "vertex"}

# The words by which the names of two ends differ. Any word after the colon makes them part of a series instead.
_SERIES = "1/2:0/3 0/1:2 /1:2 /2:1 / a/b:c x/y:z n/m s/t s/d s/o h/t p/q l/r one/two:three first/second:third"
_ROLES = (
    "u/v i/j row/col row/column subject/object head/tail parent/child citing/cited follower/followee follower/followed "
    "follower/following caller/callee ego/alter bait/prey winner/loser pre/post regulator/target tf/target left/right"
)
_MARKS = [
    (pair.split("/"), set(more.split("/")) - {""})
    for pair, _, more in (each.partition(":") for each in f"{_SERIES} {_ROLES}".split())
]
_ROLE_WORDS = _set(_ROLES.replace("/", " ")) - {"post", "left", "right"}
_MARK_WORDS = _SOURCES | _TARGETS | _set(re.sub("[/:]", " ", f"{_SERIES} {_ROLES}"))

# Two columns named for different groups here are the two sides of a bipartite graph.
_PEOPLE = _set("user person people customer client author actor character member student employee patient reviewer")
_GENES = _set("gene protein interactor")
_OTHER_THINGS = _set(
    "item product movie film book song track artist album game business restaurant recipe anime video app paper "
    "article document doc word term tag topic group event course page repo project order cell sample drug disease"
)
_THINGS = dict.fromkeys(_PEOPLE, "person") | dict.fromkeys(_GENES, "gene") | {word: word for word in _OTHER_THINGS}
# These name a node by its tie to another of its kind.
_RELATIVES = (_ROLE_WORDS | _SOURCES | _TARGETS) | _set(
    "node vertex friend friends follow follows neighbor neighbour neighbors partner contact peer ally manager boss "
    "supervisor mentor coauthor collaborator reference ref cites related similar other next prev previous reply link"
)
NODE_WORDS = PLAIN | _THINGS.keys() | _ROLE_WORDS - _set("u v i j row col column") | _set("friend participant entity")

QUALIFIERS = _set("dataset table chrom chr chromosome type kind")  # an id may be unique only within one of these

_WEIGHT = _set("weight weights weighted wgt gewicht peso poids вес 权重 権重 重み")  # anywhere in a name
_WEIGHT_NAMES = _set(
    "edgeweight wt w value count n strength combinedscore score similarity freq frequency rating sign calls "
    "correlation cor corr jaccard cosine importance flow volume quantity"
)
_TIMES = _set("time timestamp timeset date datetime day month year ts t slice snapshot at since until created updated")
_OF_TIMES = _set("start started end ended first last creation event block unix utc")
_ID_NAMES = _set("index edge row part partition shard")
_LAYERS = _set("layer type kind category relation relationship predicate metaedge directed")
_LABELS = _set("label labels class color colour direction interaction cluster community")
_COSTS = _set("distance dist length cost dissimilarity mismatches delays time p pval pvalue evalue padj fdr rank")

Role = Enum("Role", "UNNAMED UNKNOWN WEIGHT ID TIME LAYER LABEL")  # what a name says. V3 is no name

_JOINED = re.compile(
    f"({'|'.join(sorted(_SOURCES | _TARGETS | NODE_WORDS | {'edge'}, key=len, reverse=True))})"
    r"(node|vertex)?(id|name)?((?<=\w{4})[ab])?"
)
_ROW_NAME = re.compile(r"\s*|unnamed\W*0(\.\d+)?|\.\.\.\d|_*(index_)?level_\d_*|__null_dask_index__", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(v|x|c|f|col|column|var|field|unnamed)?\d+|[abcxyz]?")


class Trust(IntEnum):
    """How surely two names are those of the ends, surest first."""

    USUAL = 0  # source and target
    NODES = 1  # gene1 and gene2
    OTHER = 2  # city1 and city2, which may only describe the ends


class Pair(NamedTuple):
    source: int
    target: int
    trust: Trust


def plain_name(name: object) -> str:
    """A column name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).lower())


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """FromNodeId, from_node_id and fromnodeid all give from, node, id."""
    found: list[str] = []
    for word in re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).lower()):
        joined = _JOINED.fullmatch(word)
        found += filter(None, joined.groups()) if joined else [word]
    return tuple(found)


def names_rows(name: object) -> bool:
    """Whether this is what R, pandas or Dask call a column of row names."""
    return _ROW_NAME.fullmatch(str(name)) is not None


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role:
    """Neo4j's r.weight and weight:double, and a unit in brackets, do not change a name."""
    bare = re.sub(r"^\w\.(?=\w\w)|(?<=\w):\w+$|(?<=\w) ?\(.*\)$", "", name[:200])
    said, plain = words(bare), plain_name(bare)
    if _PLACEHOLDER.fullmatch(plain):
        return Role.UNNAMED
    if said[-1] in ("id", "uid", "suid", "uuid", "osmid", "idx", "key") or plain in _ID_NAMES:
        return Role.ID
    if plain in _WEIGHT_NAMES or ((says_weight(name) or said[0] == "amount") and not says_cost(bare)):
        return Role.WEIGHT
    if _TIMES.intersection(said) and {*said} <= _TIMES | _OF_TIMES:
        return Role.TIME
    if said[-1] in _LAYERS or plain == "level":
        return Role.LAYER
    return Role.LABEL if said[-1] in _LABELS else Role.UNKNOWN


def find_sign(names: Iterable[object]) -> str | None:
    return next((str(name) for name in names if plain_name(name) in ("sign", "signs", "polarity")), None)


def says_weight(name: str) -> bool:
    return not _WEIGHT.isdisjoint(words(name))


def says_cost(name: str) -> bool:
    """Whether it may fall as a tie grows stronger. Such a column is not offered as the weight."""
    return not _COSTS.isdisjoint(words(name))


def find_pairs(names: Sequence[str]) -> list[Pair]:
    """Names that differ only as two ends do: src and dst, geneA and geneB, or a.name and b.name."""
    marked: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, said in enumerate(map(words, names)):
        if said and not names_rows(names[at]):
            marked[said][""].append(at)
            for place, word in enumerate(said):
                if word in _MARK_WORDS:
                    marked[said[:place] + said[place + 1 :]][word].append(at)
    pairs: list[Pair] = []
    for stem, columns in marked.items():
        trust = Trust.OTHER if NODE_WORDS.isdisjoint(stem) else Trust.NODES
        for (first, second), more in _MARKS:
            if first in columns and second in columns and more.isdisjoint(columns):
                ends = list(dict.fromkeys(columns[first] + columns[second]))
                if len(ends) == 2:
                    pairs.append(Pair(ends[0], ends[1], Trust.NODES if first in _ROLE_WORDS and not stem else trust))
    return _directed_pairs(names) + pairs


def _directed_pairs(names: Sequence[str]) -> list[Pair]:
    """The rest of the two names is the same, or says only that they are nodes."""
    sides = [(not _SOURCES.isdisjoint(said), not _TARGETS.isdisjoint(said)) for said in map(words, names)]
    sources, targets = ([at for at, side in enumerate(sides) if side == (one, not one)] for one in (True, False))
    pairs = []
    for source, target in product(sources[:50], targets[:50]):
        first, second = set(words(names[source])) - _SOURCES, set(words(names[target])) - _TARGETS
        if first | second <= PLAIN:
            is_span = names[source].lower() == "start"  # as often years or positions
            pairs.append(Pair(source, target, Trust.OTHER if is_span else Trust.USUAL))
        elif "start" in words(names[source]) and first <= _MARK_WORDS:  # start1 and end1 are where one node lies
            continue
        elif first == second or (first & NODE_WORDS and second & NODE_WORDS and len(sources) == len(targets) == 1):
            pairs.append(Pair(source, target, Trust.NODES if first & NODE_WORDS else Trust.OTHER))
    return pairs


def names_both_ends(names: Sequence[str]) -> bool:
    """Whether a row is surely a header. This is asked of many rows, so most are dismissed quickly."""
    if not re.search("|".join(_SOURCES), " ".join(names).lower()):
        return False
    sources = [set(words(names[pair.source])) for pair in _directed_pairs(names)]
    return any(said <= _SOURCES or said & PLAIN for said in sources)


def name_node_and_property(first: str, second: str) -> bool:
    """As id and age may, but not id and parent_id."""
    said = set(words(first))
    return bool(said) and said <= PLAIN and _RELATIVES.isdisjoint(words(second))


def name_different_things(first: str, second: str) -> bool:
    """As userId and movieId do."""
    things = [{_THINGS[word] for word in words(name) if word in _THINGS} for name in (first, second)]
    return all(things) and things[0].isdisjoint(things[1])


def may_name_different_things(first: str, second: str) -> bool:
    """As plant_id and bee_id may, but not user_id and friend_id."""
    stems = [set(words(name)) - _IDS - _MARK_WORDS.difference(_ROLE_WORDS, _THINGS) for name in (first, second)]
    if not all(stems) or stems[0] & stems[1] or any(stem & _RELATIVES for stem in stems):
        return False
    known = [not stem.isdisjoint(_THINGS) for stem in stems]
    return known[0] != known[1] or (not any(known) and all("id" in words(name) for name in (first, second)))
