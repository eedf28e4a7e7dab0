// Contracts groups of nodes into a coarser level, and projects clusters back from it.
//
// merge_groups puts each group's edges in a hash table of its own, with no sort. The launcher then learns how large
// the level is and allocates it, and write_level packs the tables into its rows.
#include "links.cuh"

struct Partition {
    int* labels;
    Sum* totals;
};

// Two slots together need no padding, and a key mostly shares a sector with its weight.
struct Pair {
    int keys[2];
    Sum weights[2];
};

// Hash tables in global memory, side by side, one for each group.
struct Tables {
    Pair* pairs;

    DEVICE int& key(int64 slot) const { return pairs[slot >> 1].keys[slot & 1]; }
    DEVICE Sum& weight(int64 slot) const { return pairs[slot >> 1].weights[slot & 1]; }

    DEVICE void clear(int64 n_slots) const {
        constexpr int WORDS = sizeof(Pair) / sizeof(int64);  // word by word, so that a warp writes whole sectors
        for_each((n_slots + 1) / 2 * WORDS, [&](uint64 word) { ((int64*)pairs)[word] = word % WORDS ? 0 : NONE; });
    }

    // Adds links to the table of `n_slots` at `start`, and returns how many of their clusters it did not hold.
    // With a slot for every label there is nothing to hash. The coarse row will be in the order of this hash, so it
    // must differ from that of Links::offer, or a hub's segment would crowd into one corner of its table.
    DEVICE int insert(int64 start, unsigned n_slots, unsigned n_labels, Links& links) const {
        unsigned slots[PER_LANE];
        int n_new = 0;
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) slots[k] = n_slots >= n_labels ? links.clusters[k] : __umulhi(mix(links.clusters[k], 0), n_slots);
        for (bool pending = true; __any_sync(ALL_LANES, pending);) {  // all tries of a round at once, since each is a trip to memory
            int found[PER_LANE];
            pending = false;
#pragma unroll
            for (int k = 0; k < PER_LANE; k++)
                found[k] = links.clusters[k] == NONE ? NONE : atomicCAS(&key(start + slots[k]), NONE, links.clusters[k]);
#pragma unroll
            for (int k = 0; k < PER_LANE; k++) {
                if (links.clusters[k] == NONE) continue;
                if (found[k] == NONE || found[k] == links.clusters[k]) {
                    increase(&weight(start + slots[k]), links.weights[k]);
                    n_new += found[k] == NONE;
                    links.clusters[k] = NONE;
                } else {
                    slots[k] = slots[k] + 1 == n_slots ? 0 : slots[k] + 1;
                    pending = true;
                }
            }
        }
        return n_new;
    }
};

struct Summary {
    int64 n_nodes, n_entries, n_slots;
    int64 census[N_BINS];
};

// What merge_groups leaves for write_level. Arrays are by coarse node unless they say otherwise.
struct Merged {
    Summary* summary;
    int* origins;
    int* clusters;
    int* leaders;  // by cluster: its lowest coarse node
    int* degrees;
    Sum* volumes;
    Sum* loops;
    Sum* sizes;
    Tables tables;
};

struct Merging : OnRows {
    int* places;  // by fine node: its coarse node
    int64* group_entries;  // by group label
    int64* table_starts;
    Merged merged;
    const int* groups;
    const int* labels;
    int* coarse_nodes;  // by group label
    const bool* linked;  // null unless the level is one block of a larger graph: the nodes that have a row in any
    int64* mailbox;  // in the host's memory, for the summary
    int64 slots_in_eighths;  // for each entry

    DEVICE int count_entries(int node) const { return linked ? max(level.degree(node), int(linked[node])) : level.degree(node); }
};

DEVICE void insert_row(const Merging& args, const Task& task, int n_coarse) {
    const int own = task.node == NONE ? 0 : args.places[task.node];
    const int64 start = args.table_starts[own], n_slots = args.table_starts[own + 1] - start;
    Links links;
    const Sum inner = task.group.reduce_in_warp(links.load(args.level, task, args.places, own), Plus());
    links.merge(task.group);
    const int n_new = task.group.reduce_in_warp(args.merged.tables.insert(start, n_slots, n_coarse, links), Plus());
    if (task.leads_warp() && inner) increase(args.merged.loops + own, inner);
    if (task.leads_warp() && n_new) increase(args.merged.degrees + own, n_new);
}

KERNEL(merge_groups, Merging) {
    const Grid& grid = args.grid;
    const Level& level = args.level;
    const Merged& merged = args.merged;
    clear_shared_tables();
    args.queue.clear(1);
    fill((int64*)merged.summary, sizeof(Summary) / sizeof(int64), 0LL);
    for_each(level.n_nodes, [&](int node) {
        args.group_entries[node] = 0;
        merged.leaders[node] = level.n_nodes;
    });
    grid.sync();
    for_each(level.n_nodes, [&](int node) {
        if (args.count_entries(node)) increase(args.group_entries + args.groups[node], int64(args.count_entries(node)));
    });
    args.queue.build_all(grid, level);
    if (COMPACT) clear_shared_tables();

    const int n_coarse = grid.scan(
        level.n_nodes, [&](int group) { return args.group_entries[group] > 0; },
        [&](int group, bool has_edges, int coarse) {
            args.coarse_nodes[group] = has_edges ? coarse : NONE;
            if (!has_edges) return;
            merged.origins[coarse] = group;
            merged.degrees[coarse] = merged.volumes[coarse] = merged.loops[coarse] = merged.sizes[coarse] = 0;
        });
    grid.sync();
    const int64 n_slots = grid.scan(
        n_coarse, [&](int coarse) { return min(args.group_entries[merged.origins[coarse]] * args.slots_in_eighths / 8, int64(n_coarse)); },
        [&](int coarse, int64, int64 start) { args.table_starts[coarse] = start; });
    if (thread_index() == 0) {
        args.table_starts[n_coarse] = merged.summary->n_slots = n_slots;
        merged.summary->n_nodes = n_coarse;
    }
    merged.tables.clear(n_slots);
    for_each(level.n_nodes, [&](int node) {
        if (!args.count_entries(node)) return;
        const int coarse = args.places[node] = args.coarse_nodes[args.groups[node]], cluster = args.labels[node];
        merged.clusters[coarse] = cluster;
        if (coarse < __ldcg(merged.leaders + cluster)) atomicMin(merged.leaders + cluster, coarse);
        increase(merged.volumes + coarse, level.volumes[node]);
        increase(merged.sizes + coarse, level.sizes[node]);
        if (level.loops[node]) increase(merged.loops + coarse, level.loops[node]);
    });
    grid.sync();  // nodes
    args.queue.for_each_row(0, [&](const Task& task) { insert_row(args, task, n_coarse); });
    grid.sync();  // rows

    int64 n_entries = 0;
    take_census(n_coarse, [&](int coarse) { return n_entries += merged.degrees[coarse], merged.degrees[coarse]; }, merged.summary->census);
    n_entries = warp_reduce(n_entries, Plus());
    if (n_entries && threadIdx.x % WARP == 0) increase(&merged.summary->n_entries, n_entries);
    grid.sync();  // census
    for_each(sizeof(Summary) / sizeof(int64), [&](int word) { args.mailbox[word] = ((int64*)merged.summary)[word]; });
}

struct NewLevel {
    int64* starts;
    int64* ends;
    int* neighbours;
    Sum* weights;
    Sum* volumes;
    Sum* loops;
    Sum* sizes;
};

struct Writing {
    Grid grid;
    Merged merged;
    const Sum* fine_totals;
    int64 n_totals;
    NewLevel level;
    Partition partition;
    int* kept_origins;
};

KERNEL(write_level, Writing) {
    const Merged& merged = args.merged;
    args.grid.scan(
        merged.summary->n_nodes, [&](int node) { return int64(merged.degrees[node]); },
        [&](int node, int64 degree, int64 start) {
            args.level.starts[node] = start;
            args.level.ends[node] = start + degree;
        });
    for_each(merged.summary->n_nodes, [&](int64 node) {
        args.level.volumes[node] = merged.volumes[node];
        args.level.loops[node] = merged.loops[node];
        args.level.sizes[node] = merged.sizes[node];
        args.kept_origins[node] = merged.origins[node];
        const int64 cluster = merged.clusters[node], leader = args.partition.labels[node] = merged.leaders[cluster];
        for (int field = 0; field < args.n_totals; field++)
            args.partition.totals[node * args.n_totals + field] = leader == node ? args.fine_totals[cluster * args.n_totals + field] : 0;
    });
    args.grid.sync();
    // The tables lie in the order of their nodes, so packing all slots at once packs every row.
    args.grid.scan(
        merged.summary->n_slots, [&](int64 slot) { return merged.tables.key(slot) != NONE; },
        [&](int64 slot, bool filled, int64 entry) {
            if (!filled) return;
            args.level.neighbours[entry] = merged.tables.key(slot);
            args.level.weights[entry] = merged.tables.weight(slot);
        });
}

struct Projection {
    Grid grid;
    const int* groups;
    const int* coarse_nodes;
    const int* origins;
    Partition coarse, fine, projected;
    int64 n_nodes, n_totals;
};

KERNEL(project, Projection) {
    const int64 n_totals = args.n_totals;
    for_each(args.n_nodes, [&](int64 label) {
        const int64 coarse_label = args.coarse_nodes[label];
        for (int field = 0; field < n_totals; field++)
            args.projected.totals[label * n_totals + field] = coarse_label == NONE ? 0 : args.coarse.totals[coarse_label * n_totals + field];
    });
    args.grid.sync();
    for_each(args.n_nodes, [&](int node) {
        const int group = args.groups[node], coarse = args.coarse_nodes[group];
        args.projected.labels[node] = coarse == NONE ? group : args.origins[args.coarse.labels[coarse]];
        if (coarse != NONE) return;
        for (int field = 0; field < n_totals; field++)  // a finished cluster of one node
            args.projected.totals[group * n_totals + field] = args.fine.totals[args.fine.labels[node] * n_totals + field];
    });
}
