"""How a worker divides its memory between its rows, the arrays by node and the block at hand."""

from typing import Any, NamedTuple, Self

from .. import backends
from ..backends import memory
from ..backends.blocks import Block
from ..backends.interface import Engine

USABLE = 0.8  # of a worker's limit. From there on Dask pauses it,
FATAL = 0.95  # and here its nanny kills it
BARE_PROCESS = 300e6  # with Numba, Arrow and the kernels, which a worker may have yet to load

BYTES_PER_NODE = 200  # on every worker, for all the nodes
LEAST_BYTES_PER_NODE = 100
MOST_BYTES_PER_ROW_ENTRY = 12
COARSE_BYTES_PER_ENTRY = 10  # the contracted levels, which depend on the graph
ROUNDED_BYTES_PER_ENTRY = 8  # the integer weights, kept while nodes move
BYTES_PER_BUILT_ENTRY, BYTES_PER_BLOCK_ENTRY = 100, 24  # while a block is built, and while it is contracted
BLOCK_SHARE = 0.3  # of the room
LEAST_BLOCK_ENTRIES = 2**18
GPU_BYTES_PER_BLOCK_NODE = 40  # a resident block's offsets and queues


class Peer(NamedTuple):
    """A worker, as others know it."""

    address: str
    machine: tuple[Any, ...]  # equal for workers that share their cores
    cores: int
    memory: float  # in bytes
    in_use: int  # bytes, before it took the graph
    gpu: tuple[Any, ...] = ()  # equal for workers that would use the same one
    gpu_share: float = 1.0


def with_share(peer: Peer, peers: list[Peer], limit: float | None) -> Peer:
    """Workers on one machine divide its cores, its memory if they have no limits, and a GPU that they all see."""
    n_sharing = sum(other.machine == peer.machine for other in peers)
    memory, gpu_share = limit or peer.memory / n_sharing, 1 / sum(other.gpu == peer.gpu for other in peers)
    return peer._replace(cores=max(1, peer.cores // n_sharing), memory=memory, gpu_share=gpu_share)


class Settings(NamedTuple):
    """The client's choices. None leaves a size to the budget."""

    backend: str
    block_entries: int | None
    whole_entries: int | None
    n_columns: int = 0  # of the graph's null model


class Share(NamedTuple):
    """The rows of one worker."""

    n_entries: int
    n_bytes: int
    weighted: bool

    @classmethod
    def of(cls, blocks: list[Block]) -> Self:
        n_entries, n_bytes = sum(len(block.neighbours) for block in blocks), sum(block.n_bytes for block in blocks)
        return cls(n_entries, n_bytes, not all(block.is_uniform for block in blocks))


def _room(peer: Peer, n_nodes: int) -> float:
    return USABLE * peer.memory - max(peer.in_use, BARE_PROCESS) - BYTES_PER_NODE * n_nodes


def check_fits(peer: Peer, n_workers: int, n_nodes: int, row_bytes: int) -> None:
    """Refuse only what surely fails, since the search's real needs depend on the graph."""
    needed = min(peer.in_use, BARE_PROCESS) + LEAST_BYTES_PER_NODE * n_nodes + row_bytes
    if needed > FATAL * peer.memory:
        remedy = "Add workers, or give each more memory" if row_bytes else "Give each worker more memory"
        raise MemoryError(
            f"the graph of {n_nodes:,} nodes does not fit the Dask cluster: worker {peer.address}, one of {n_workers}, "
            f"needs at least {needed / FATAL / 1e9:.3g} GB and has {peer.memory / 1e9:.3g} GB. {remedy}"
        )


def block_entries(peer: Peer, settings: Settings, n_nodes: int, bytes_per_entry: int) -> int:
    """Each block costs some work for every node, so none is much smaller than the node count."""
    affordable = int(BLOCK_SHARE * _room(peer, n_nodes) / bytes_per_entry)
    return settings.block_entries or max(affordable, n_nodes // 2, LEAST_BLOCK_ENTRIES)


def fits_whole(peer: Peer, settings: Settings, n_nodes: int, n_entries: int, held_bytes: int) -> bool:
    """Whether this worker can search the graph by itself, beside the rows that it already holds."""
    if settings.whole_entries is not None:
        return n_entries <= settings.whole_entries
    needed = memory.needed_bytes(n_entries, n_nodes, True, settings.n_columns)
    return needed + held_bytes <= max(_room(peer, 0), memory.SURELY_FREE / 8)


class ShardPlan(NamedTuple):
    """How one worker searches its rows."""

    engine: Engine
    block_entries: int
    resident: bool
    whole_entries: int  # if it is the driver


def plan(peer: Peer, settings: Settings, n_nodes: int, share: Share) -> ShardPlan:
    in_columns = memory.BYTES_PER_COLUMN * settings.n_columns * n_nodes
    room = _room(peer, n_nodes) - in_columns - share.n_bytes
    host_block = block_entries(peer, settings, n_nodes, BYTES_PER_BLOCK_ENTRY)
    rounded = ROUNDED_BYTES_PER_ENTRY * share.n_entries * share.weighted
    # Rounding in every step is several times slower, so it is the last resort.
    resident = not rounded or rounded <= room + (FATAL - USABLE) / 2 * peer.memory
    spare = room - COARSE_BYTES_PER_ENTRY * share.n_entries
    whole = max(int(spare) // memory.BYTES_PER_WEIGHTED_ENTRY, LEAST_BLOCK_ENTRIES)
    chosen = ShardPlan(backends.select("cpu", 0), host_block, resident, whole)
    engine = backends.select(settings.backend, share.n_entries)
    if engine.name != "cpu":
        free = peer.gpu_share * memory.free_bytes(engine) - in_columns
        on_gpu = _gpu_plan(engine, free, chosen, n_nodes, share)
        if on_gpu is None and settings.backend != "auto":
            raise memory.out_of_gpu_memory(engine, share.n_entries, n_nodes, settings.n_columns)
        chosen = on_gpu or chosen
    return chosen if settings.whole_entries is None else chosen._replace(whole_entries=settings.whole_entries)


def _gpu_plan(engine: Any, free: float, host: ShardPlan, n_nodes: int, share: Share) -> ShardPlan | None:
    """The host's plan within the card's free memory, or None if no block fits there."""
    room = memory.room_for_blocks(free, n_nodes)
    most = int(room) // memory.BYTES_PER_WEIGHTED_ENTRY
    if most < memory.least_block_entries(n_nodes):
        return None
    size = min(host.block_entries, most)
    by_node = GPU_BYTES_PER_BLOCK_NODE * n_nodes * (share.n_entries // size + 1)
    kept = memory.needed_bytes(share.n_entries, 0, share.weighted) + by_node
    resident = kept <= room / 2  # the other half is for the level that the driver takes over
    return ShardPlan(engine, size, resident, min(host.whole_entries, most // 2))
