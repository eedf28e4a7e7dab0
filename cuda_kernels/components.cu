// Splits clusters into connected pieces with a lock-free union-find. If SIGNED, negative edges connect nothing.
#include "rows.cuh"

struct Components : OnRows {
    const int* labels;
    int* parents;
    int* pieces;
    int64 whole;  // every edge is in the rows of both its ends
};

// A parent that is out of date is still an ancestor, so these loads may come from a cache.
DEVICE int find_root(int* parents, int node) {
    int parent = parents[node];
    for (int grandparent; (grandparent = parents[parent]) != parent; node = parent, parent = grandparent)
        parents[node] = grandparent;
    return parent;
}

// Joins two trees under the lower root, so that a piece ends up named by its lowest node in any order.
DEVICE int unite(int* parents, int first, int second) {
    while (true) {
        first = find_root(parents, first), second = find_root(parents, second);
        const int low = min(first, second), high = max(first, second);
        if (low == high) return low;
        first = __ldcg(parents + high), second = low;
        if (first != high) continue;  // a look costs less than a swap that fails, where many want the same root
        first = atomicCAS(parents + high, high, low);
        if (first == high) return low;
    }
}

// Up to four neighbours in the node's own cluster, from both ends of its row. The other places hold the node itself.
DEVICE void sample_row(const Components& args, int node, int (&neighbours)[PER_LANE]) {
    const int* row = args.level.neighbours + args.level.starts[node];
    const int label = __ldg(args.labels + node), degree = args.level.degree(node);
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) neighbours[k] = k < degree ? __ldg(row + (k % 2 ? degree - 1 - k / 2 : k / 2)) : node;
    for (int k = 0; SIGNED && k < min(PER_LANE, degree); k++)
        if (args.level.weight(args.level.starts[node] + (k % 2 ? degree - 1 - k / 2 : k / 2)) < 0) neighbours[k] = node;
#pragma unroll
    for (int k = 0; k < PER_LANE; k++)
        if (__ldg(args.labels + neighbours[k]) != label) neighbours[k] = node;
}

DEVICE void unite_all(int* parents, int node, int (&others)[PER_LANE]) {
    int root = parents[node];
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) others[k] = parents[others[k]];
#pragma unroll 1
    for (int k = 0; k < PER_LANE; k++) {
        const int other = k == 0 ? others[0] : k == 1 ? others[1] : k == 2 ? others[2] : others[3];
        if (other != root) root = unite(parents, root, other);
    }
}

// A few edges of each node join nearly all of a cluster. Only the nodes outside that main piece need their whole rows.
KERNEL(components, Components) {
    const Level& level = args.level;
    int *parents = args.parents, *main_pieces = args.pieces;
    args.queue.clear(1);
    for_each(level.n_nodes, [&](int node) {  // hooking needs no atomics, and does most of the joining
        int neighbours[PER_LANE];
        sample_row(args, node, neighbours);
        parents[node] = min(min(node, min(neighbours[0], neighbours[1])), min(neighbours[2], neighbours[3]));
        main_pieces[node] = NONE;
    });
    args.grid.sync();  // hook
    for_each(level.n_nodes, [&](int node) { parents[node] = find_root(parents, node); });
    args.grid.sync();  // flatten
    for_each(level.n_nodes, [&](int node) {  // hooking the trees once more leaves fewer to fight over
        int neighbours[PER_LANE];
        sample_row(args, node, neighbours);
        const int root = parents[node];
        const int low = min(min(parents[neighbours[0]], parents[neighbours[1]]), min(parents[neighbours[2]], parents[neighbours[3]]));
        if (low < root) atomicMin(parents + root, low);
    });
    args.grid.sync();  // hook again
    for_each(level.n_nodes, [&](int node) { parents[node] = find_root(parents, node); });
    args.grid.sync();  // flatten again
    for_each(level.n_nodes, [&](int node) {
        int neighbours[PER_LANE];
        sample_row(args, node, neighbours);
        unite_all(parents, node, neighbours);
    });
    args.grid.sync();  // samples
    for_each(level.n_nodes, [&](int node) {
        const int root = find_root(parents, node), label = args.labels[node];
        if (args.whole && main_pieces[label] == NONE) main_pieces[label] = root;  // any node's will do
    });
    args.grid.sync();  // main pieces
    args.queue.build(args.grid, level, 0, [&](int node) {
        return level.degree(node) > PER_LANE && find_root(parents, node) != main_pieces[args.labels[node]] ? 0 : NONE;
    });
    args.queue.for_each_row(0, [&](const Task& task) {
        if (task.node == NONE) return;
        const int label = __ldg(args.labels + task.node);
        int neighbours[PER_LANE];
        Sum weights[PER_LANE];
        task.load(level, neighbours, SIGNED ? weights : nullptr);
#pragma unroll
        for (int k = 0; k < PER_LANE; k++)
            if (neighbours[k] == NONE || (SIGNED && weights[k] < 0) || __ldg(args.labels + neighbours[k]) != label) neighbours[k] = task.node;
        unite_all(parents, task.node, neighbours);
    });
    args.grid.sync();  // rows
    for_each(level.n_nodes, [&](int node) { args.pieces[node] = find_root(parents, node); });
}
