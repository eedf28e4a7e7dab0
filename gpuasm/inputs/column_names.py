"""What the names of a table's columns say. No list of words is complete, so `columns` also asks the values."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum, auto
from functools import lru_cache
from itertools import product
from typing import NamedTuple


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SOURCES = _set("source src from start origin orig sender")
_TARGETS = _set("target dst dest destination tgt trg to end receiver recipient")
_IDS = _set("id ids uid idx index name key")
_PLAIN = _IDS | {"node", "vertex"}

# The words by which the names of two ends differ. Any word after the colon makes them part of a series instead.
_SERIES = "1/2:0/3 0/1:2 /1:2 /2:1 / a/b:c x/y:z n/m s/t s/d s/o h/t p/q one/two:three first/second:third left/right"
_ROLES = (
    "u/v i/j row/col row/column subject/object head/tail parent/child citing/cited follower/followee follower/followed "
    "follower/following caller/callee ego/alter bait/prey winner/loser pre/post regulator/target tf/target"
)
_MARKS = [
    (pair.split("/"), set(more.split("/")) - {""})
    for pair, _, more in (each.partition(":") for each in f"{_SERIES} {_ROLES}".split())
]
_ROLE_WORDS = _set(_ROLES.replace("/", " ")) - {"post"}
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
NODE_WORDS = _PLAIN | _THINGS.keys() | _ROLE_WORDS - _set("u v i j row col column") | _set("friend participant entity")

USUAL_WEIGHTS = (  # whole names; the earliest wins
    *("weight", "weights", "edgeweight", "wgt", "wt", "w", "value", "count", "n", "strength"),
    *("combinedscore", "score", "similarity", "freq", "frequency"),
)
_WEIGHT = _set("weight weights weighted wgt gewicht peso poids вес 权重 権重 重み")


class Role(Enum):
    """What a name says that its column holds."""

    UNNAMED = auto()  # such as V3
    UNKNOWN = auto()
    ID = auto()
    TIME = auto()
    LABEL = auto()  # a relation, type, layer or flag
    DISTANCE = auto()  # it falls as the tie grows stronger
    STATISTIC = auto()  # so may this
    WEIGHT = auto()


_ROLE_OF_WORDS = {  # the earliest wins, so a distance_score is a distance
    Role.DISTANCE: _set("distance dist length len cost km miles meters metres kilometers kilometres hops"),
    Role.STATISTIC: _set("p q pval pvalue qval qvalue evalue padj fdr rank ranking error"),
    Role.WEIGHT: _WEIGHT
    | _set(
        "value val count counts cnt n num strength score similarity sim freq frequency amount total sum volume flow "
        "quantity qty rating sign cor corr correlation rho jaccard cosine affinity intensity confidence importance "
        "probability prob capacity"
    ),
    Role.TIME: _set("time timestamp date datetime day month year ts t created updated since until"),
    Role.LABEL: _set(
        "type types kind label labels relation rel relationship predicate interaction metaedge layer level category "
        "class color colour direction directed is has part partition shard bucket"
    ),
}
_JOINED = re.compile(
    f"({'|'.join(sorted(_SOURCES | _TARGETS | NODE_WORDS | {'edge'}, key=len, reverse=True))})"
    r"(node|vertex)?(id|name)?((?<=\w{4})[ab])?"
)
_ROW_NAME = re.compile(r"\s*|unnamed\W*0(\.\d+)?|\.\.\.\d|_*(index_)?level_\d_*|__null_dask_index__", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(v|x|c|f|col|column|var|field|unnamed)?\d+|[abcxyz]")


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


def role_of(name: str) -> Role:
    said, plain = words(name), plain_name(name)
    if _PLACEHOLDER.fullmatch(plain):
        return Role.UNNAMED
    if plain in USUAL_WEIGHTS:
        return Role.WEIGHT
    if said and (said[-1] in ("id", "uid", "suid", "uuid", "idx", "index", "key") or plain in ("edge", "row")):
        return Role.WEIGHT if len(said) > 1 and said[-2] in ("jaccard", "similarity") else Role.ID
    if says_weight(name):
        return Role.WEIGHT
    # A single letter counts only by itself, or before the word that it qualifies: n_calls, but not n.name or n1.
    telling = {word for word in said if len(word) > 1 or not (_IDS.intersection(said) or said[-1].isdigit())} | {plain}
    return next((role for role, known in _ROLE_OF_WORDS.items() if not known.isdisjoint(telling)), Role.UNKNOWN)


def find_sign(names: Iterable[object]) -> str | None:
    return next((str(name) for name in names if plain_name(name) in ("sign", "signs", "polarity")), None)


def says_weight(name: str) -> bool:
    return not _WEIGHT.isdisjoint(words(name))


def is_plural_of_things(name: str) -> bool:
    """Such as calls or retweets, but not minutes, distances or pvalues. Spanish minutos is no English plural."""
    plain = plain_name(name)
    is_unit = re.search(r"(second|sec|minute|min|hour|day|week|month|year|step|stop)s$", plain)
    is_measure = role_of(name[:-1]) in (Role.DISTANCE, Role.STATISTIC)
    return re.fullmatch(r"[a-z]{3,}[^aiosu\d]s", plain) is not None and not (is_unit or is_measure)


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
    directed: tuple[list[int], list[int]] = [], []
    for stem, columns in marked.items():
        trust = Trust.OTHER if NODE_WORDS.isdisjoint(stem) else Trust.NODES
        for side, marks in zip(directed, (_SOURCES, _TARGETS), strict=True):
            side += [at for mark in columns.keys() & marks for at in columns[mark]]
        for (first, second), more in _MARKS:
            if first in columns and second in columns and more.isdisjoint(columns):
                ends = list(dict.fromkeys(columns[first] + columns[second]))
                if len(ends) == 2:
                    pairs.append(Pair(ends[0], ends[1], Trust.NODES if first in _ROLE_WORDS and not stem else trust))
    return _directed_pairs(names, *directed) + pairs


def _directed_pairs(names: Sequence[str], sources: list[int], targets: list[int]) -> list[Pair]:
    """The rest of the two names is the same, or says only that they are nodes."""
    pairs = []
    for source, target in product(sorted(set(sources) - set(targets))[:50], sorted(set(targets) - set(sources))[:50]):
        first, second = set(words(names[source])) - _SOURCES, set(words(names[target])) - _TARGETS
        if first | second <= _PLAIN:
            is_span = names[source].lower() == "start"  # as often years or positions
            pairs.append(Pair(source, target, Trust.OTHER if is_span else Trust.USUAL))
        elif first == second or (first & NODE_WORDS and second & NODE_WORDS and len(sources) == len(targets) == 1):
            pairs.append(Pair(source, target, Trust.NODES if first & NODE_WORDS else Trust.OTHER))
    return pairs


def names_both_ends(names: Sequence[str]) -> bool:
    """Whether a row is surely a header. This is asked of many rows, so most are dismissed quickly."""
    if not re.search("|".join(_SOURCES), " ".join(names).lower()):
        return False
    return any(
        pair.trust is Trust.USUAL
        or words(names[pair.source]) == ("start",)
        or (_SOURCES.intersection(words(names[pair.source])) and _PLAIN.intersection(words(names[pair.source])))
        for pair in find_pairs(names)
    )


def says_source(name: str) -> bool:
    return not _SOURCES.isdisjoint(words(name))


def name_node_and_property(first: str, second: str) -> bool:
    """As id and age may, but not id and parent_id."""
    said = set(words(first))
    return bool(said) and said <= _PLAIN and _RELATIVES.isdisjoint(words(second))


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
