// Totals of clusters: in integers for the search, and on the user's own weights for the result.
#include "rows.cuh"

// One warp's part of a row's weight, and of its weight within its own cluster.
template <class T, class WeightOf> DEVICE void sum_row(const Level& level, const Task& task, const int* labels, WeightOf weight_of, T& within, T& volume) {
    int neighbours[PER_LANE];
    const int64 first = task.load(level, neighbours);
    const int own = task.node == NONE ? NONE : __ldg(labels + task.node);
    within = volume = 0;
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
        if (neighbours[k] == NONE) continue;
        const T weight = weight_of(first + k * task.group.lanes());
        volume += weight;
        // An edge counts twice from its higher end, which halves the labels to fetch.
        if (neighbours[k] <= task.node && __ldg(labels + neighbours[k]) == own) within += neighbours[k] == task.node ? weight : 2 * weight;
    }
    within = task.group.reduce_in_warp(within, Plus());
    volume = task.group.reduce_in_warp(volume, Plus());
}

struct Totalling : OnRows {
    const int* labels;
    Sum* totals;
    int64 has_within, has_size;
};

KERNEL(totals, Totalling) {
    const Level& level = args.level;
    const int64 n_totals = 1 + args.has_within + args.has_size;
    args.queue.clear(1);
    fill(args.totals, level.n_nodes * n_totals, Sum(0));
    args.grid.sync();
    for_each(level.n_nodes, [&](int node) {
        Sum* totals = args.totals + args.labels[node] * n_totals;
        increase(totals, level.volumes[node]);
        if (args.has_within && level.loops[node]) increase(totals + 1, level.loops[node]);
        if (args.has_size) increase(totals + n_totals - 1, level.sizes[node]);
    });
    if (!args.has_within) return;
    args.queue.build_all(args.grid, level);
    args.queue.for_each_row(0, [&](const Task& task) {
        Sum within, volume;
        sum_row(level, task, args.labels, [&](int64 entry) { return level.weight(entry); }, within, volume);
        if (task.leads_warp() && within) increase(args.totals + args.labels[task.node] * n_totals + 1, within);
    });
}

struct Reporting : OnRows {
    const Weight* weights;
    const int* labels;
    int* numbers;
    int* numbered;
    double* within;
    double* volumes;
    int64* sizes;
    int64* mailbox;  // in the host's memory: the count of clusters, and the three totals of each if there is room
    int64 mailbox_clusters;
};

KERNEL(cluster_totals, Reporting) {
    constexpr int MOST_COPIES = 32;
    const Level& level = args.level;
    args.queue.clear(1);
    fill(args.numbers, level.n_nodes, 0);
    args.grid.sync();
    for_each(level.n_nodes, [&](int node) {
        if (!args.numbers[args.labels[node]]) args.numbers[args.labels[node]] = 1;
    });
    args.queue.build_all(args.grid, level);
    const int n_clusters = args.grid.scan(
        level.n_nodes, [&](int label) { return args.numbers[label] != 0; },
        [&](int label, bool, int number) { args.numbers[label] = number; });
    // Few clusters would have every atomic land on the same words, so blocks add to separate copies.
    const int n_copies = min(level.n_nodes / n_clusters, int64(MOST_COPIES)), copy = blockIdx.x % n_copies * n_clusters;
    for_each(n_copies * n_clusters, [&](int index) { args.within[index] = args.volumes[index] = args.sizes[index] = 0; });
    args.grid.sync();

    for_each(level.n_nodes, [&](int node) {
        args.numbered[node] = args.numbers[args.labels[node]];
        increase(args.sizes + copy + args.numbered[node], 1LL);
    });
    args.queue.for_each_row(0, [&](const Task& task) {
        double within, volume;
        sum_row(level, task, args.labels, [&](int64 entry) { return widen(__ldcs(args.weights + entry)); }, within, volume);
        if (!task.leads_warp()) return;
        const int index = copy + args.numbers[args.labels[task.node]];
        increase(args.volumes + index, volume);
        if (within) increase(args.within + index, within);
    });
    args.grid.sync();
    for_each(n_clusters, [&](int cluster) {
        double within = 0, volume = 0;
        int64 size = 0;
#pragma unroll 8
        for (int64 index = cluster; index < n_copies * n_clusters; index += n_clusters)
            within += args.within[index], volume += args.volumes[index], size += args.sizes[index];
        args.within[cluster] = within, args.volumes[cluster] = volume, args.sizes[cluster] = size;
        if (n_clusters > args.mailbox_clusters) return;
        int64* letter = args.mailbox + 1 + cluster;
        letter[0] = __double_as_longlong(within), letter[n_clusters] = __double_as_longlong(volume), letter[2 * n_clusters] = size;
    });
    if (thread_index() == 0) *args.mailbox = n_clusters;
}
