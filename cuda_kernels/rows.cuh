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
    DEVICE Sum weight(int64 entry) const { return weights ? __ldg(weights + entry) : 1; }
};

DEVICE int bin_of(int degree) { return degree <= PER_LANE ? 0 : min(HUB_BIN, 32 - __clz((degree - 1) / PER_LANE)); }
DEVICE int count_segments(int degree) { return (degree - 1) / SEGMENT + 1; }

// A hub's first segment also holds what its segments share.
struct Segment {
    int node, index;
    int n_arrived, n_filled;
    int64 table_start;  // the sum of the degrees of the hubs queued before it
    int64 own_link;
};

// How many rows one sweep has queued.
struct QueueCounts {
    int by_bin[MAX_BATCHES][N_BINS];
    int64 n_nodes, hub_entries;
};

// The start of shared memory, in every kernel that walks rows.
struct RowsShared {
    int64 partials[BLOCK / WARP];  // Grid::scan uses these too
    int counts[MAX_BATCHES][N_BINS], places[MAX_BATCHES][N_BINS];
};

DEVICE RowsShared& rows_shared() { return *(RowsShared*)shared_memory(); }

// The threads that share a row. Groups within one warp keep in step, so all of the warp must call these.
struct Group {
    int bin, lane;

    DEVICE int lanes() const { return 1 << bin; }

    DEVICE void sync() const {
        if (lanes() <= WARP) __syncwarp();
        else __barrier_sync_count((BLOCK + threadIdx.x) >> bin, lanes());  // an id for each group
    }

    template <class T, class Combine> DEVICE T reduce(T value, Combine combine) const {
        value = warp_reduce(value, lanes(), combine);
        if (lanes() <= WARP) return value;
        int64* partials = rows_shared().partials + (threadIdx.x - lane) / WARP;
        if (lane % WARP == 0) *(T*)(partials + lane / WARP) = value;
        sync();
        value = *(T*)(partials + lane % (lanes() / WARP));
        sync();
        return warp_reduce(value, lanes() / WARP, combine);
    }
};

// One thread's part in a row.
struct Task {
    int node;  // NONE for threads that only fill up a warp
    Group group;
    int offset;  // of the thread's first entry in the row

    // This thread's neighbours, NONE past the end of the row, and the entry of the first.
    DEVICE int64 load(const Level& level, int (&neighbours)[PER_LANE]) const {
        const int64 first = __ldg(level.starts + max(node, 0)) + offset;
        const int remaining = node == NONE ? 0 : int(unsigned(__ldg(level.ends + node)) - unsigned(first));
#pragma unroll
        for (int k = 0; k < PER_LANE; k++)
            neighbours[k] = k * group.lanes() < remaining ? __ldg(level.neighbours + first + k * group.lanes()) : NONE;
        return first;
    }

    DEVICE bool leads_warp() const { return node != NONE && group.lane % WARP == 0; }
};

struct Queue {
    int* nodes;
    Segment* segments;
    QueueCounts* counts;  // one for each sweep
    int64 bin_starts[HUB_BIN + 1];  // within a batch; the last is the room that a batch has
    int64 segment_room;

    DEVICE int* bin_nodes(int batch, int bin) const { return nodes + batch * bin_starts[HUB_BIN] + bin_starts[bin]; }
    DEVICE Segment* batch_segments(int batch) const { return segments + batch * segment_room; }

    DEVICE void clear(int n_sweeps) const { fill((int*)counts, n_sweeps * sizeof(QueueCounts) / sizeof(int), 0); }

    // Queues each node that has a row in the batch that `choose` returns, unless that is NONE, and syncs the grid.
    template <class Choose> DEVICE void build(const Grid& grid, const Level& level, int sweep, Choose choose) const {
        constexpr int PER_THREAD = 4, N_COUNTS = MAX_BATCHES * N_BINS;
        int *tile_counts = rows_shared().counts[0], *tile_places = rows_shared().places[0];
        int *queued = counts[sweep].by_bin[0], n_queued = 0;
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
                if (degrees[k]) places[k] = add(tile_counts + batches[k] * N_BINS + bin_of(degrees[k]), count_segments(degrees[k]));
            __syncthreads();
            if (threadIdx.x < N_COUNTS && tile_counts[threadIdx.x]) {
                tile_places[threadIdx.x] = add(queued + threadIdx.x, tile_counts[threadIdx.x]);
                tile_counts[threadIdx.x] = 0;
            }
            __syncthreads();
#pragma unroll
            for (int k = 0; k < PER_THREAD; k++) {
                if (!degrees[k]) continue;
                const int node = tile + k * BLOCK + threadIdx.x, bin = bin_of(degrees[k]);
                const int place = tile_places[batches[k] * N_BINS + bin] + places[k];
                n_queued++;
                if (bin == HUB_BIN) queue_hub(batch_segments(batches[k]) + place, node, degrees[k], sweep);
                else bin_nodes(batches[k], bin)[place] = node;
            }
        }
        n_queued = warp_reduce(n_queued, WARP, Plus());
        if (n_queued && threadIdx.x % WARP == 0) add(&counts[sweep].n_nodes, n_queued);
        grid.sync();  // queue
        if (threadIdx.x < N_COUNTS) tile_counts[threadIdx.x] = queued[threadIdx.x];
        __syncthreads();
    }

    DEVICE void build_all(const Grid& grid, const Level& level) const {
        build(grid, level, 0, [](int) { return 0; });
    }

    DEVICE void queue_hub(Segment* first, int node, int degree, int sweep) const {
        const int64 table_start = add(&counts[sweep].hub_entries, degree);
        for (int index = 0; index < count_segments(degree); index++) first[index] = {node, index, 0, 0, table_start, 0};
    }

    DEVICE bool is_empty(int batch) const {
        const int lane = threadIdx.x % WARP;
        return !__any_sync(ALL_LANES, lane < N_BINS && rows_shared().counts[batch][lane]);
    }

    // Calls visit(task) with whole warps, and visit_hub(task, segment) with whole blocks. The bins follow each other
    // across the grid, the widest first, which keeps every group aligned and lets a small level do all bins at once.
    template <class Visit, class VisitHub> DEVICE void for_each_row(int batch, Visit visit, VisitHub visit_hub) const {
        unsigned block = blockIdx.x;
        for (; block < rows_shared().counts[batch][HUB_BIN]; block += gridDim.x) {
            Segment* segment = batch_segments(batch) + block;
            visit_hub(Task{segment->node, {BLOCK_BIN, int(threadIdx.x)}, int(segment->index * SEGMENT + threadIdx.x)}, segment);
        }
        unsigned position = (block - rows_shared().counts[batch][HUB_BIN]) * BLOCK + threadIdx.x;
#pragma unroll 1
        for (int bin = BLOCK_BIN; bin >= 0; bin--) {
            const unsigned count = rows_shared().counts[batch][bin], n_threads = ((count << bin) + WARP - 1) & -WARP;
            for (; position < n_threads; position += thread_count()) {
                const int lane = threadIdx.x & ((1 << bin) - 1);
                visit(Task{position >> bin < count ? bin_nodes(batch, bin)[position >> bin] : NONE, {bin, lane}, lane});
            }
            position -= n_threads;
        }
    }

    template <class Visit> DEVICE void for_each_row(int batch, Visit visit) const {
        for_each_row(batch, visit, [&](const Task& task, Segment*) { visit(task); });
    }

    // Calls visit(node) on one thread for each node queued.
    template <class Visit> DEVICE void for_each_node(int batch, Visit visit) const {
        const int* bin_counts = rows_shared().counts[batch];
        int bin = 0;
        for (unsigned index = thread_index();; index += thread_count()) {
            while (bin < N_BINS && index >= bin_counts[bin]) index -= bin_counts[bin++];
            if (bin == N_BINS) return;
            const Segment* segment = batch_segments(batch) + index;
            const int node = bin < HUB_BIN ? bin_nodes(batch, bin)[index] : segment->index ? NONE : segment->node;
            if (node != NONE) visit(node);
        }
    }
};

// How many rows each bin has, the hubs' segments and then their entries: all that the launcher needs to size a queue.
constexpr int CENSUS_LENGTH = N_BINS + 1;

template <class Degree> DEVICE void take_census(int64 n_nodes, Degree degree_of, int64* census) {
    int* counts = rows_shared().counts[0];
    if (threadIdx.x < N_BINS) counts[threadIdx.x] = 0;
    __syncthreads();
    for_each(n_nodes, [&](int node) {
        const int degree = degree_of(node);
        if (degree) add(counts + bin_of(degree), count_segments(degree));
        if (degree > SEGMENT) add(census + N_BINS, degree);
    });
    __syncthreads();
    if (threadIdx.x < N_BINS && counts[threadIdx.x]) add(census + threadIdx.x, counts[threadIdx.x]);
}
