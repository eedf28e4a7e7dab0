// Inspects a matrix and turns it into the first level.
#include "rows.cuh"

struct Counting {
    Grid grid;
    Level level;
    int64* census;
};

KERNEL(census, Counting) {
    take_census(args.level.n_nodes, [&](int node) { return args.level.degree(node); }, args.census);
}

struct Validating : OnRows {
    const Weight* weights;
    int64* findings;
};

DEVICE uint64 stir(uint64 bits) {
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ (bits >> 29)) * 0xD1B54A32D192ED03ull;
    return bits ^ (bits >> 32);
}

// Calls visit(entry) for this thread's entries. Unlike Task::load it trusts nothing about their neighbours.
template <class Visit> DEVICE void for_each_entry(const Level& level, const Task& task, Visit visit) {
    if (task.node == NONE) return;
    const int64 first = level.starts[task.node] + task.offset, end = level.ends[task.node];
#pragma unroll
    for (int k = 0; k < PER_LANE; k++)
        if (first + k * task.group.lanes() < end) visit(first + k * task.group.lanes());
}

KERNEL(validate, Validating) {
    enum { OUT_OF_RANGE, UNORDERED, CHECKSUM, FRACTIONAL, LOOPS, N_FINDINGS };
    const Level& level = args.level;
    args.queue.clear(1);
    args.grid.sync();
    args.queue.build_all(args.grid, level);
    uint64 findings[N_FINDINGS] = {};
    args.queue.for_each_row(0, [&](const Task& task) {
        for_each_entry(level, task, [&](int64 entry) {
            const int node = task.node, neighbour = level.neighbours[entry];
            const double weight = widen(args.weights[entry]);
            findings[OUT_OF_RANGE] += neighbour < 0 || neighbour >= level.n_nodes;
            findings[UNORDERED] += entry > level.starts[node] && neighbour <= level.neighbours[entry - 1];
            findings[FRACTIONAL] += weight != floor(weight);
            findings[LOOPS] += neighbour == node;
            // An entry and its mirror image hash alike and cancel.
            const uint64 digest = stir(stir(uint64(min(node, neighbour)) << 32 | max(node, neighbour)) + __double_as_longlong(weight));
            findings[CHECKSUM] += neighbour > node ? digest : neighbour < node ? -digest : 0;
        });
    });
#pragma unroll
    for (int finding = 0; finding < N_FINDINGS; finding++) {
        const uint64 sum = warp_reduce(findings[finding], Plus());
        if (sum && threadIdx.x % WARP == 0) increase(args.findings + finding, int64(sum));
    }
}

struct Rounding : OnRows {
    const Weight* weights;
    Sum* rounded;
    Sum* volumes;
    Sum* loops;
    double per_unit;
};

KERNEL(round_weights, Rounding) {
    const Level& level = args.level;
    args.queue.clear(1);
    fill(args.volumes, level.n_nodes, Sum(0));
    args.grid.sync();
    args.queue.build_all(args.grid, level);
    args.queue.for_each_row(0, [&](const Task& task) {
        Sum volume = 0;
        for_each_entry(level, task, [&](int64 entry) {
            const Sum weight = max(Sum(1), Sum(rint(widen(args.weights[entry]) * args.per_unit)));
            const bool is_loop = level.neighbours[entry] == task.node;
            args.rounded[entry] = is_loop ? 0 : weight;
            if (is_loop) args.loops[task.node] = weight;
            volume += weight;
        });
        volume = task.group.reduce_in_warp(volume, Plus());
        if (task.leads_warp()) increase(args.volumes + task.node, volume);
    });
}
