// Local moves and refinement, in synchronous batches: schedule, then propose, admit and apply.
// gpuasm/backends/cpu/moves.py takes the same decisions from the same numbers, and gives the reasons for them.
#include "gains.cuh"
#include "links.cuh"

constexpr int AWAKE = -1;
constexpr double SAFETY = 0.999;
constexpr double LOWEST = -1.7976931348623157e308;

struct alignas(2 * sizeof(Sum)) Proposal {
    Sum link, own_link;
};

struct Moves {
    Grid grid;
    Level level;
    Queue queue;
    int* labels;
    StoredTotals* totals;
    const int* bounds;  // null unless refining
    const bool* held;  // null if every node may move
    Sum* slack;
    int* targets;
    int* sources;
    Proposal* proposals;
    Sum* company;  // only if crowded: a node's links to those with the same target
    StoredTotals* inflow;
    Tables hub_tables;  // three slots for every two entries of a hub
    unsigned* hub_filled;
    int64 hub_entries;
    int64 n_sweeps, batch_bits, blind_sweeps, patience, hasty, crowded, seed;
    Formula formula;
};

DEVICE Sum as_link(double weight, Sum most) {
    const double capped = weight > double(most) ? double(most) : weight;
    return capped > 0 ? Sum(capped) : 0;
}

// The best cluster that one thread has seen, and what came closest.
struct Choice {
    double gain, second_gain;
    int cluster;
    Sum link, weak_link;

    DEVICE void consider(const Moves& moves, const Links& links, const Totals& mover, Sum needed, int bound, unsigned tie_salt) {
        StoredTotals totals[PER_LANE] = {};
        bool rivals[PER_LANE];
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            rivals[k] = links.clusters[k] != NONE && links.weights[k] >= needed;
            if (links.clusters[k] != NONE && !rivals[k]) weak_link = max(weak_link, links.weights[k]);
            if (rivals[k]) totals[k] = moves.totals[links.clusters[k]];
            if (rivals[k] && moves.bounds) rivals[k] = __ldg(moves.bounds + links.clusters[k]) == bound;
        }
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            if (!rivals[k]) continue;
            const double offer = break_tie(moves.formula.join_gain(totals[k].read(), mover, links.weights[k]), links.clusters[k], tie_salt);
            const bool better = offer > gain || (offer == gain && links.clusters[k] < cluster);
            second_gain = Most()(second_gain, better ? gain : offer);
            if (better) gain = offer, cluster = links.clusters[k], link = links.weights[k];
        }
    }
};

// A hub's table in global memory. Each segment adds its links, and the block that finishes last reads them all.
struct Hub {
    const Moves& moves;
    Segment* first;

    DEVICE int64 start() const { return first->table_start * 3 / 2; }
    DEVICE unsigned* filled() const { return moves.hub_filled + first->table_start; }

    DEVICE bool add_segment(const Task& task, Links& links, Sum own_link) const {
        const int degree = moves.level.degree(task.node);
        links.merge(task.group);
        moves.hub_tables.insert(start(), degree * 3LL / 2, moves.level.n_nodes, links, [&](unsigned slot) {
            filled()[add(&first->n_filled, 1)] = slot;
        });
        if (task.group.lane == 0) add(&first->own_link, own_link);
        __threadfence();
        task.group.sync();
        const int n_arrived = task.group.reduce(task.group.lane ? 0 : add(&first->n_arrived, 1) + 1, Plus());
        if (n_arrived < count_segments(degree)) return false;
        __threadfence();
        return true;
    }

    // Moves the links from `offset` on into registers, and says whether more remain.
    DEVICE bool take(Links& links, int offset) const {
        const int n_filled = __ldcg(&first->n_filled);
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            const int index = offset + k * BLOCK + threadIdx.x;
            links.clusters[k] = NONE;
            if (index >= n_filled) continue;
            const int64 slot = start() + __ldcg(filled() + index);
            links.clusters[k] = __ldcg(&moves.hub_tables.key(slot));
            links.weights[k] = __ldcg(&moves.hub_tables.weight(slot));
            moves.hub_tables.key(slot) = NONE;
            moves.hub_tables.weight(slot) = 0;
        }
        return n_filled - offset > SEGMENT;
    }
};

template <bool IS_HUB> DEVICE void propose(const Moves& moves, Task task, Segment* segment, unsigned salt) {
    const Group group = task.group;
    const int node = max(task.node, 0);  // idle threads go through the motions on node 0
    const int own = moves.labels[node], bound = moves.bounds ? __ldg(moves.bounds + node) : 0;
    const Totals mover = node_totals(moves.level, node), own_totals = moves.totals[own].read();
    if (moves.bounds && task.node != NONE && own_totals.volume != mover.volume) {
        if (group.lane == 0) moves.slack[node] = 0;
        task.node = NONE;
    }
    if (moves.bounds && __all_sync(ALL_LANES, task.node == NONE)) return;

    Links links;
    Sum own_link = group.reduce(links.load(moves.level, task, moves.labels, own), Plus());
    const Hub hub = {moves, IS_HUB ? segment - segment->index : nullptr};
    if (IS_HUB) {
        if (!hub.add_segment(task, links, own_link)) return;
        own_link = __ldcg(&hub.first->own_link);
    }

    const Totals rest = without(own_totals, mover, own_link);
    const double stay_gain = moves.formula.join_gain(rest, mover, own_link);
    const Sum all_links = mover.volume - mover.within;
    const double alone_gain = moves.formula.score(mover), floor = alone_gain > 0 ? alone_gain : 0.0;
    const double most_gain = moves.formula.score({mover.within + 2 * all_links, mover.volume, mover.size}) - alone_gain;
    const double links_per_gain = most_gain > 0 ? all_links / most_gain : 0.0;
    Sum needed = as_link((stay_gain - floor) * links_per_gain * SAFETY, own_link);
    if (task.node != NONE && all_links - own_link < needed) {
        if (group.lane == 0) moves.slack[node] = needed - (all_links - own_link);
        task.node = NONE;
        links.drop();
    }
    if (!IS_HUB) {
        if (__all_sync(ALL_LANES, task.node == NONE)) return;
        links.merge(group);
        if (moves.hasty && group.bin > 1) needed = max(needed, group.reduce(max(own_link, links.strongest()), Most()) / 2 + 1);
    }

    const unsigned tie_salt = moves.seed ^ (moves.crowded ? node : 0);
    Choice choice = {LOWEST, floor, NONE, 0, 0};
    if (group.lane == 0) choice = {Most()(LOWEST, break_tie(stay_gain, own, tie_salt)), floor, own, own_link, 0};
    bool more = false;
    for (int offset = 0; offset == 0 || more; offset += SEGMENT) {
        if (IS_HUB) more = hub.take(links, offset);
        choice.consider(moves, links, mover, needed, bound, tie_salt);
    }
    const double best_gain = group.reduce(choice.gain, Most());
    int best = group.reduce(unsigned(choice.gain == best_gain ? choice.cluster : NONE), Least());
    const bool wins = choice.cluster == best;
    const double second_gain = wins ? choice.second_gain : Most()(choice.second_gain, choice.gain);
    Sum lead = min(as_link((best_gain - second_gain) * links_per_gain, all_links),
                   as_link((best_gain - floor) * links_per_gain, all_links) - choice.weak_link);
    if (!moves.bounds) lead = group.reduce(lead, Least());
    if (!wins || task.node == NONE) return;

    if (rest.volume > 0 && alone_gain > best_gain) {
        const int vacancy = __umulhi(mix(node, salt), moves.level.n_nodes);
        const Totals totals = moves.totals[vacancy].read();
        if (totals.volume == 0 && totals.size == 0) best = vacancy, choice.link = 0;
    }
    moves.slack[node] = max(Sum(0), min(lead, choice.link));
    if (best == own) return;
    moves.targets[node] = best;
    moves.proposals[node] = {choice.link, own_link};
    if (moves.crowded) moves.company[node] = 0;
    moves.inflow[best].increase({mover.within + 2 * choice.link, mover.volume, mover.size});
}

DEVICE void count_company(const Moves& moves, Task task) {
    const int target = task.node == NONE ? NONE : moves.targets[task.node];
    if (target == NONE) task.node = NONE;
    Links links;
    const Sum company = warp_reduce(links.load(moves.level, task, moves.targets, target), task.group.lanes(), Plus());
    if (task.leads_warp() && company) add(moves.company + task.node, company);
}

DEVICE bool still_gains(const Moves& moves, int node, int target, unsigned salt) {
    const Proposal proposal = moves.proposals[node];
    const Totals mover = node_totals(moves.level, node), totals = moves.totals[target].read();
    const Totals rest = without(moves.totals[moves.labels[node]].read(), mover, proposal.own_link);
    const Totals others = without(moves.inflow[target].read(), mover, proposal.link);
    if (others.volume == 0) return true;
    const double share = mix(node, ~salt) / 4294967296.0;
    const Totals grown = {totals.within + Sum(share * others.within), totals.volume + Sum(share * others.volume),
                          totals.size + Sum(share * others.size)};
    const Sum link = proposal.link + (moves.crowded ? Sum(share * moves.company[node]) : 0);
    return moves.formula.join_gain(grown, mover, link) >= moves.formula.join_gain(rest, mover, proposal.own_link);
}

DEVICE void admit(const Moves& moves, int node, unsigned salt) {
    const int target = moves.targets[node], own = moves.labels[node];
    if (target == NONE) return;
    const int founder_target = moves.bounds ? moves.targets[target] : NONE;
    if (still_gains(moves, node, target, salt) && (founder_target == NONE || (founder_target == node && target < node))) {
        moves.sources[node] = own;
        moves.labels[node] = target;
    } else {
        moves.slack[node] = AWAKE;
    }
}

DEVICE void apply(const Moves& moves, int node) {
    const int target = moves.targets[node], source = moves.sources[node];
    if (target == NONE) return;
    moves.targets[node] = NONE;
    moves.inflow[target] = StoredTotals{};
    if (source == NONE) return;
    const Proposal proposal = moves.proposals[node];
    const Totals mover = node_totals(moves.level, node);
    moves.totals[source].increase({-mover.within - 2 * proposal.own_link, -mover.volume, -mover.size});
    moves.totals[target].increase({mover.within + 2 * proposal.link, mover.volume, mover.size});
}

// Wakes the neighbours of a node that moved, and corrects within weights for those that moved with it.
DEVICE void tell_neighbours(const Moves& moves, Task task, int batch, bool wakes, unsigned salt) {
    const int source = task.node == NONE ? NONE : moves.sources[task.node];
    if (__all_sync(ALL_LANES, source == NONE)) return;
    if (source == NONE) task.node = NONE;
    const int target = task.node == NONE ? NONE : moves.labels[task.node];
    int neighbours[PER_LANE], labels[PER_LANE] = {}, left[PER_LANE] = {};
    Sum weights[PER_LANE] = {}, to_source = 0, to_target = 0;
    const int64 first = task.load(moves.level, neighbours);
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
        const bool shares_batch = TRACKS_WITHIN && neighbours[k] != NONE && batch_of(neighbours[k], moves.batch_bits, salt) == batch;
        if (!shares_batch && !wakes) neighbours[k] = NONE;
        if (neighbours[k] == NONE) continue;
        left[k] = shares_batch ? moves.sources[neighbours[k]] : NONE;
        labels[k] = moves.labels[neighbours[k]];
        weights[k] = moves.level.weight(first + k * task.group.lanes());
    }
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
        if (neighbours[k] == NONE) continue;
        if (wakes && labels[k] != target) add(moves.slack + neighbours[k], -(weights[k] << (labels[k] == source)));
        if (left[k] == NONE) continue;
        to_source += weights[k] * (left[k] == source);
        to_target += weights[k] * ((labels[k] == target) - 2 * (left[k] == target));
    }
    if (!TRACKS_WITHIN) return;
    to_source = warp_reduce(to_source, task.group.lanes(), Plus());
    to_target = warp_reduce(to_target, task.group.lanes(), Plus());
    if (task.leads_warp() && to_source) add(moves.totals[source].fields + TRACKS_WITHIN, to_source);
    if (task.leads_warp() && to_target) add(moves.totals[target].fields + TRACKS_WITHIN, to_target);
}

KERNEL(move_nodes, Moves) {
    const Grid& grid = args.grid;
    const Queue& queue = args.queue;
    clear_shared_tables();
    queue.clear(args.n_sweeps);
    args.hub_tables.clear(args.hub_entries * 3 / 2);
    for_each(args.level.n_nodes, [&](int node) {
        args.slack[node] = 0;
        args.targets[node] = NONE;
        args.inflow[node] = StoredTotals{};
        if (!args.bounds) return;
        args.labels[node] = node;  // refinement starts from singletons
        args.totals[node] = StoredTotals::of(node_totals(args.level, node));
    });
    grid.sync();  // set-up

    for (int sweep = 0; sweep < args.n_sweeps; sweep++) {
        const unsigned salt = mix(sweep, args.seed);
        queue.build(grid, args.level, sweep, [&](int node) {
            const bool awake = (sweep <= args.blind_sweeps || args.slack[node] < 0) && !(args.held && args.held[node]);
            args.sources[node] = NONE;
            return awake ? batch_of(node, args.batch_bits, salt) : NONE;
        });
        if (sweep && queue.counts[sweep].n_nodes * max(args.patience, 1LL) <= (args.patience ? queue.counts[0].n_nodes : 0)) return;
        const bool wakes = sweep >= args.blind_sweeps && sweep < args.n_sweeps - 1 && !args.bounds;
        for (int batch = 0; batch < 1 << args.batch_bits; batch++) {
            if (queue.is_empty(batch)) continue;
            queue.for_each_row(
                batch, [&](const Task& task) { propose<false>(args, task, nullptr, salt); },
                [&](const Task& task, Segment* segment) { propose<true>(args, task, segment, salt); });
            grid.sync();  // propose
            if (args.crowded) {
                queue.for_each_row(batch, [&](const Task& task) { count_company(args, task); });
                grid.sync();  // company
            }
            queue.for_each_node(batch, [&](int node) { admit(args, node, salt); });
            grid.sync();  // admit
            queue.for_each_node(batch, [&](int node) { apply(args, node); });
            if (wakes || (TRACKS_WITHIN && !args.bounds))
                queue.for_each_row(batch, [&](const Task& task) { tell_neighbours(args, task, batch, wakes, salt); });
            grid.sync();  // apply
        }
        __syncthreads();  // after empty batches, before the next sweep reuses their counts
    }
}
