// Shares the rows of a graph among threads, binned by degree so that every thread has about the same work.
//
// A row in bin b gets a group of 2^b threads, from one thread to a whole block, with up to PER_LANE entries each.
// A longer row, a hub's, is cut into segments of a block each.
#include "grid.cuh"

constexpr int PER_LANE = 4;
constexpr int SEGMENT = PER_LANE * BLOCK;
constexpr int BLOCK_BIN = 9, HUB_BIN = BLOCK_BIN + 1, N_BINS = HUB_BIN + 1;
constexpr int MAX_BATCHES = 16;
static_assert(1 << BLOCK_BIN == BLOCK, "a block is the largest group");

struct Level {
    const int64* starts;
    const int64* ends;
    const int* neighbours;
    const Sum* weights;  // null if every weight is 1
    const Sum* volumes;
    const Sum* loops;
    const Sum* sizes;
    int64 n_nodes;

    DEVICE int degree(int node) const { return __ldg(ends + node) - __ldg(starts + node); }
    DEVICE Sum weight(int64 entry) const { return weights ? __ldcs(weights + entry) : 1; }
};

DEVICE int bin_of(int degree) { return degree <= PER_LANE ? 0 : min(HUB_BIN, 32 - __clz((degree - 1) / PER_LANE)); }
DEVICE int count_segments(int degree) { return (degree - 1) / SEGMENT + 1; }

struct Segment {
    int node, index;
};

// How many rows one iteration has queued.
struct QueueCounts {
    int by_bin[MAX_BATCHES][N_BINS];
    int64 n_nodes;
};

// COMPACT is for kernels with hash tables, on cards where it lets two blocks share a multiprocessor. Shared memory then
// holds the layout of only one batch, and Queue::build borrows the tables' room.
constexpr int OPEN_BATCHES = COMPACT ? 1 : MAX_BATCHES;
DEVICE int opened(int batch) { return COMPACT ? 0 : batch; }

// The start of shared memory, in every kernel that walks rows.
struct RowsShared {
    int64 partials[3 * WARPS];  // Grid::scan uses these too
    int counts[OPEN_BATCHES][N_BINS];
    // Where each bin of a batch begins, if they follow each other: in rows, and in the warps or blocks that they need.
    int first_rows[OPEN_BATCHES][N_BINS + 1], first_turns[OPEN_BATCHES][N_BINS + 1];
};

DEVICE RowsShared& rows_shared() { return *(RowsShared*)shared_memory(); }

// The threads that share a row. Narrow groups keep in step with their warp, and wide ones with their block.
struct Group {
    int bin, lane;
    bool wide;

    DEVICE int lanes() const { return 1 << bin; }

    DEVICE void sync() const {
        if (wide) __syncthreads();
        else __syncwarp();
    }

    // Whether `flag` holds for all the threads that keep in step with this one.
    DEVICE bool everywhere(bool flag) const { return wide ? __syncthreads_and(flag) : __all_sync(ALL_LANES, flag); }

    template <class T, class Combine> DEVICE T reduce_in_warp(T value, Combine combine) const {
        return warp_reduce(value, combine, wide ? WARP_BITS : bin);
    }

    template <class T, class Combine> DEVICE T reduce(T value, Combine combine) const {
        static_assert(sizeof(T) * WARPS <= sizeof(RowsShared::partials), "no room for a value from each warp");
        value = reduce_in_warp(value, combine);
        if (!wide) return value;
        T* partials = (T*)rows_shared().partials + (threadIdx.x - lane) / WARP;
        if (lane % WARP == 0) partials[lane / WARP] = value;
        sync();
        value = partials[lane & ((lanes() >> WARP_BITS) - 1)];
        sync();
        return warp_reduce(value, combine, bin - WARP_BITS);
    }
};

// One thread's part in a row.
struct Task {
    int node;  // NONE for threads that only fill up a warp or a block
    Group group;
    int row;  // its place among the rows of its batch, the segments of hubs coming last
    int hub_segment;  // its place among those segments; NONE if the row is no hub's
    int offset;  // of the thread's first entry in the row

    // This thread's neighbours, NONE past the end of the row, their weights if asked for, and the entry of the first.
    DEVICE int64 load(const Level& level, int (&neighbours)[PER_LANE], Sum* weights = nullptr) const {
        const int64 first = __ldg(level.starts + max(node, 0)) + offset;
        const int remaining = node == NONE ? 0 : int(unsigned(__ldg(level.ends + node)) - unsigned(first));
        const int* entries = settled(level.neighbours + first);
#pragma unroll
        for (int k = 0; k < PER_LANE; k++)
            neighbours[k] = k * group.lanes() < remaining ? __ldcs(entries + k * group.lanes()) : NONE;
        if (!weights) return first;
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) weights[k] = 1;
        if (!level.weights) return first;
        const Sum* stored = settled(level.weights + first);
#pragma unroll
        for (int k = 0; k < PER_LANE; k++)
            if (k * group.lanes() < remaining) weights[k] = __ldcs(stored + k * group.lanes());
        return first;
    }

    DEVICE bool leads_warp() const { return node != NONE && group.lane % WARP == 0; }
    DEVICE int segment_index() const { return offset / SEGMENT; }
};

struct Queue {
    int* nodes;
    Segment* segments;
    QueueCounts* counts;  // one for each iteration
    int64 bin_starts[HUB_BIN + 1];  // within a batch; the last is the room that a batch has
    int64 segment_room;

    DEVICE int* bin_nodes(int batch, int bin) const { return nodes + batch * bin_starts[HUB_BIN] + bin_starts[bin]; }
    DEVICE Segment* batch_segments(int batch) const { return segments + batch * segment_room; }

    DEVICE void clear(int n_iterations) const { fill((int*)counts, n_iterations * sizeof(QueueCounts) / sizeof(int), 0); }

    // Queues each node that has a row in the batch that `choose` returns, unless that is NONE, and syncs the grid.
    template <class Choose> DEVICE void build(const Grid& grid, const Level& level, int iteration, Choose choose) const {
        constexpr int PER_THREAD = 4, N_COUNTS = MAX_BATCHES * N_BINS;
        int *tile_counts = rows_shared().counts[0], *tile_places = rows_shared().first_rows[0];
        if (COMPACT) {
            tile_counts = (int*)shared_memory(), tile_places = tile_counts + N_COUNTS;
            __syncthreads();
        }
        int *queued = counts[iteration].by_bin[0], n_queued = 0;
        if (threadIdx.x < N_COUNTS) tile_counts[threadIdx.x] = 0;
        __syncthreads();
        for (int64 tile = blockIdx.x * PER_THREAD * BLOCK; tile < level.n_nodes; tile += PER_THREAD * thread_count()) {
            int batches[PER_THREAD], degrees[PER_THREAD], places[PER_THREAD] = {};
#pragma unroll
            for (int k = 0; k < PER_THREAD; k++) {
                const int64 node = tile + k * BLOCK + threadIdx.x;
                batches[k] = node < level.n_nodes ? choose(node) : NONE;
                degrees[k] = batches[k] == NONE ? 0 : level.degree(node);
            }
#pragma unroll
            for (int k = 0; k < PER_THREAD; k++)
                if (degrees[k]) places[k] = atomicAdd(tile_counts + batches[k] * N_BINS + bin_of(degrees[k]), count_segments(degrees[k]));
            __syncthreads();
            if (threadIdx.x < N_COUNTS && tile_counts[threadIdx.x]) {
                n_queued += tile_counts[threadIdx.x];
                tile_places[threadIdx.x] = atomicAdd(queued + threadIdx.x, tile_counts[threadIdx.x]);
                tile_counts[threadIdx.x] = 0;
            }
            __syncthreads();
#pragma unroll
            for (int k = 0; k < PER_THREAD; k++) {
                if (!degrees[k]) continue;
                const int node = tile + k * BLOCK + threadIdx.x, bin = bin_of(degrees[k]);
                const int place = tile_places[batches[k] * N_BINS + bin] + places[k];
                n_queued -= count_segments(degrees[k]) - 1;
                if (bin < HUB_BIN) bin_nodes(batches[k], bin)[place] = node;
#pragma unroll 1
                for (int index = 0; bin == HUB_BIN && index < count_segments(degrees[k]); index++)
                    batch_segments(batches[k])[place + index] = {node, index};
            }
        }
        n_queued = warp_reduce(n_queued, Plus());
        if (n_queued && threadIdx.x % WARP == 0) increase(&counts[iteration].n_nodes, int64(n_queued));
        grid.sync();  // queue
        open(iteration);
    }

    DEVICE void build_all(const Grid& grid, const Level& level) const {
        build(grid, level, 0, [](int) { return 0; });
    }

    // Makes an iteration that has been built the one to walk. Each warp lays out one batch, with a lane for each bin.
    DEVICE void open(int iteration, int compact_batch = 0) const {
        static_assert(WARPS == MAX_BATCHES, "a warp for each batch");
        const int batch = COMPACT ? compact_batch : threadIdx.x / WARP;
        const int bin = COMPACT && threadIdx.x >= WARP ? WARP - 1 : threadIdx.x % WARP;  // one warp writes
        const int count = bin < N_BINS ? counts[iteration].by_bin[batch][bin] : 0;
        const bool wide = bin > WARP_BITS;
        const int spare_bits = wide ? max(0, BLOCK_BIN - bin) : WARP_BITS - bin;
        const int turns = (count + (1u << spare_bits) - 1) >> spare_bits;
        int n_rows, n_turns;
        const int first_row = Grid::warp_prefix(count, n_rows), first_turn = Grid::warp_prefix(turns, n_turns);
        if (bin < N_BINS) rows_shared().counts[opened(batch)][bin] = count;
        if (bin <= N_BINS) rows_shared().first_rows[opened(batch)][bin] = first_row, rows_shared().first_turns[opened(batch)][bin] = first_turn;
        __syncthreads();
    }

    DEVICE int count_rows(int batch) const { return rows_shared().first_rows[opened(batch)][N_BINS]; }
    DEVICE int count_hub_segments(int batch) const { return rows_shared().counts[opened(batch)][HUB_BIN]; }

    DEVICE Task hub_task(int batch, int place) const {
        const Segment segment = batch_segments(batch)[place];
        const int lane = threadIdx.x, row = rows_shared().first_rows[opened(batch)][HUB_BIN] + place;
        return {segment.node, {BLOCK_BIN, lane, true}, row, place, segment.index * SEGMENT + lane};
    }

    // A thread's task in the turn of its block, if `wide`, or of its warp.
    DEVICE Task task_in(int batch, int turn, bool wide) const {
        const int* first_turns = rows_shared().first_turns[opened(batch)];
        const int bin = __popc(__ballot_sync(ALL_LANES, first_turns[min(int(threadIdx.x % WARP), N_BINS)] <= turn)) - 1;
        if (wide && bin == HUB_BIN) return hub_task(batch, turn - first_turns[bin]);
        const int thread = wide ? threadIdx.x : threadIdx.x % WARP, lane = thread & ((1 << bin) - 1);
        const int index = ((turn - first_turns[bin]) << ((wide ? BLOCK_BIN : WARP_BITS) - bin)) + (thread >> bin);
        const int node = index < rows_shared().counts[opened(batch)][bin] ? bin_nodes(batch, bin)[index] : NONE;
        return {node, {bin, lane, wide}, rows_shared().first_rows[opened(batch)][bin] + index, NONE, lane};
    }

    // Calls visit(task) with whole blocks for wide groups, the longest rows first, and then with whole warps.
    template <class Visit> DEVICE void for_each_row(int batch, Visit visit) const {
        const int* first_turns = rows_shared().first_turns[opened(batch)];
        for (int turn = first_turns[N_BINS] - 1 - blockIdx.x; turn >= first_turns[WARP_BITS + 1]; turn -= gridDim.x)
            visit(task_in(batch, turn, true));
        // Each block takes a warp for each of its four schedulers before any takes more, and the idle blocks go first.
        const int warp = threadIdx.x / WARP, place = (warp / 4 * gridDim.x + gridDim.x - 1 - blockIdx.x) * 4 + warp % 4;
        for (int turn = first_turns[WARP_BITS + 1] - 1 - place; turn >= 0; turn -= gridDim.x * WARPS)
            visit(task_in(batch, turn, false));
    }
};

// The first arguments of every kernel that walks rows.
struct OnRows {
    Grid grid;
    Level level;
    Queue queue;
};

// How many rows each bin has, counting a hub's segments: all that the launcher needs to size a queue.
template <class Degree> DEVICE void take_census(int64 n_nodes, Degree degree_of, int64* census) {
    int* counts = rows_shared().counts[0];
    if (threadIdx.x < N_BINS) counts[threadIdx.x] = 0;
    __syncthreads();
    for_each(n_nodes, [&](int node) {
        const int degree = degree_of(node);
        if (degree) atomicAdd(counts + bin_of(degree), count_segments(degree));
    });
    __syncthreads();
    if (threadIdx.x < N_BINS && counts[threadIdx.x]) increase(census + threadIdx.x, int64(counts[threadIdx.x]));
}
