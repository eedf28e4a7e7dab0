// Cheap first groups, and the borders of clusters. gpuasm/backends/cpu/grouping.py takes the same decisions.
#include "hashing.cuh"
#include "rows.cuh"

constexpr double TWO_TO_32 = 4294967296.0, JITTER = 0.02 / TWO_TO_32, LARGEST = 1.7976931348623157e308;
constexpr int MAX_HOPS = 8;
constexpr int64 WORD = 0xFFFFFFFFLL;

struct Following : OnRows {
    float* appeals;
    int64* offers;  // a rating's upper bits, and then the neighbour
    int* steps;
    double centre_volume;
    int64 seed;
};

KERNEL(best_neighbours, Following) {
    const Level& level = args.level;
    args.queue.clear(1);
    for_each(level.n_nodes, [&](int node) {
        const double draw = mix(node, args.seed), volume = level.volumes[node] + 1;
        const float appeal = (1 + draw * JITTER) / volume;
        args.appeals[node] = draw * volume <= args.centre_volume * TWO_TO_32 ? appeal : 0.0f;
        args.offers[node] = 0;
    });
    args.grid.sync();  // appeals
    args.queue.build_all(args.grid, level);
    args.queue.for_each_row(0, [&](const Task& task) {
        int neighbours[PER_LANE];
        Sum weights[PER_LANE];
        task.load(level, neighbours, weights);
        int64 best = 0;
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            const float appeal = neighbours[k] == NONE ? 0.0f : args.appeals[neighbours[k]];
            best = Most()(best, (__double_as_longlong(double(weights[k]) * widen(appeal)) & ~WORD) | unsigned(neighbours[k]));
        }
        best = task.group.reduce_in_warp(best, Most());
        if (task.leads_warp() && best > WORD) atomicMax(args.offers + task.node, best);
    });
    args.grid.sync();  // rows
    for_each(level.n_nodes, [&](int node) {
        const int64 best = args.offers[node];
        const bool follows = best > WORD && (args.centre_volume > LARGEST || args.appeals[node] == 0);
        args.steps[node] = follows ? int(best & WORD) - node : 0;
    });
}

struct Rooting {
    Grid grid;
    const int* steps;
    int* roots;
    int64 n_nodes;
};

KERNEL(find_roots, Rooting) {
    for_each(args.n_nodes, [&](int node) {
        int root = node, here = node, there = node + __ldg(args.steps + node);
        for (int hop = 0; hop < MAX_HOPS; hop++) {
            const int onward = there + __ldg(args.steps + there);
            if (onward == here) {
                root = min(here, there);
                break;
            }
            here = there, there = onward;
        }
        args.roots[node] = root;
    });
}

struct Bordering : OnRows {
    const int* labels;
    int* degrees;
};

KERNEL(outside_degrees, Bordering) {
    args.queue.clear(1);
    fill(args.degrees, args.level.n_nodes, 0);
    args.grid.sync();
    args.queue.build_all(args.grid, args.level);
    args.queue.for_each_row(0, [&](const Task& task) {
        int neighbours[PER_LANE], count = 0;
        task.load(args.level, neighbours);
        const int own = __ldg(args.labels + max(task.node, 0));
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) count += neighbours[k] != NONE && __ldg(args.labels + neighbours[k]) != own;
        count = task.group.reduce_in_warp(count, Plus());
        if (task.leads_warp() && count) increase(args.degrees + task.node, count);
    });
}
