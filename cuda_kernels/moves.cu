// Local moves and refinement, in synchronous batches: schedule, then propose, admit and apply.
// gpuasm/backends/cpu/moves.py takes the same decisions from the same numbers, and gives the reasons for them.
#include "gains.cuh"
#include "hubs.cuh"

constexpr int ACTIVE = -1;
constexpr double SAFETY = 0.999;
constexpr double LOWEST = -1.7976931348623157e308;

// A launch runs all of these, unless the level is one block of a larger graph.
enum Phase { SET_UP = 1, SCHEDULE = 2, PROPOSE = 4, ADMIT = 8, APPLY = 16 };

enum Pruning { NO_PRUNING, ALONE, LOOPS };

struct Offer {
    double gain;
    int cluster;
    Sum link;

    DEVICE bool beats(const Offer& other) const {
        return (gain > other.gain) | ((gain == other.gain) & (unsigned(cluster) < unsigned(other.cluster)));
    }
};

// What came closest to the best offer.
struct Rivals {
    double second_gain;
    Sum weak_link;
};

DEVICE Offer from_lane_xor(Offer offer, int bits) {
    return {from_lane_xor(offer.gain, bits), from_lane_xor(offer.cluster, bits), from_lane_xor(offer.link, bits)};
}
DEVICE Rivals from_lane_xor(Rivals rivals, int bits) {
    return {from_lane_xor(rivals.second_gain, bits), from_lane_xor(rivals.weak_link, bits)};
}

// All that admitting needs to know of the totals, so that moves can change those while others are still admitted.
struct alignas(16) Proposal {
    double stay_gain;
    int source, target;
    Sum link, own_link;
    Sum company;  // only if crowded: the node's links to those with the same target
    StoredTotals target_totals;
};

// What a hub's segments share. The counters are those of its first segment.
struct HubPart {
    Offer best;
    Rivals rivals;
    Sum own_link;
    int n_arrived;
};

struct Moves : OnRows {
    int* movers;  // by row of the batch: the node, if it proposes a move
    Proposal* proposals;  // likewise
    HubPart* hub_parts;
    SortedSegment* hub_links;
    Sum* slack;
    int* targets;  // only if refining or crowded
    int* sources;
    StoredTotals* inflow;  // two arrays that take turns, so that one can be cleared while the other is read
    int* labels;
    StoredTotals* totals;
    const int* bounds;  // null unless refining
    const bool* held;  // null if every node may move
    int64 iterations, batch_bits, full_iterations, patience, prune_weak_links, crowded, seed;
    int64 phases, first_iteration, end_iteration, first_batch, end_batch;
    Formula formula;
#if N_COLUMNS
    const int64* columns;
#endif

    DEVICE bool notes_targets() const { return bounds || crowded; }
};

struct Batch {
    int index;
    unsigned salt;
    bool wakes;
    StoredTotals* inflow;
};

DEVICE Sum as_link(double weight, Sum most) {
    const double capped = weight > double(most) ? double(most) : weight;
    return capped > 0 ? Sum(capped) : 0;
}

// The best offer that one thread has seen.
struct Choice {
    Offer best;
    Rivals rivals;
    bool wants_rivals;

    DEVICE void take(const Offer& offer) {
        const bool better = offer.beats(best);
        if (wants_rivals) rivals.second_gain = Most()(rivals.second_gain, better ? best.gain : offer.gain);
        best = {better ? offer.gain : best.gain, better ? offer.cluster : best.cluster, better ? offer.link : best.link};
    }

    DEVICE void consider(const Moves& moves, Links& links, const Totals& mover, const int64* columns, Sum needed, int bound, unsigned tie_salt) {
        StoredTotals totals[N_COLUMNS ? 1 : PER_LANE] = {};  // with columns they are too many for registers
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            const bool is_weak = (links.clusters[k] != NONE) & (links.weights[k] < needed);
            rivals.weak_link = max(rivals.weak_link, is_weak ? links.weights[k] : 0);
            if (is_weak) links.clusters[k] = NONE;
            if (!N_COLUMNS && links.clusters[k] != NONE) totals[k] = moves.totals[links.clusters[k]];
        }
        if (moves.bounds) {
            int bounds[PER_LANE];
#pragma unroll
            for (int k = 0; k < PER_LANE; k++) bounds[k] = links.clusters[k] == NONE ? NONE : __ldg(moves.bounds + links.clusters[k]);
#pragma unroll
            for (int k = 0; k < PER_LANE; k++) links.clusters[k] = bounds[k] == bound ? links.clusters[k] : NONE;
        }
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            if (links.clusters[k] == NONE) continue;
            const StoredTotals& stored = N_COLUMNS ? moves.totals[links.clusters[k]] : totals[k];
            const double gain = moves.formula.join_gain(stored.read(), mover, links.weights[k], moves.formula.expectations(columns, stored.columns(), false));
            take({break_tie(gain, links.clusters[k], tie_salt), links.clusters[k], links.weights[k]});
        }
    }

    // Gives every thread the group's best offer, and its rivals if they are wanted.
    DEVICE void share(const Group& group) {
        const Offer own = best;
        best = group.reduce(own, [](const Offer& a, const Offer& b) { return b.beats(a) ? b : a; });
        if (!wants_rivals) return;
        if (own.cluster != best.cluster) rivals.second_gain = Most()(rivals.second_gain, own.gain);
        rivals = group.reduce(rivals, [](const Rivals& a, const Rivals& b) {
            return Rivals{Most()(a.second_gain, b.second_gain), max(a.weak_link, b.weak_link)};
        });
    }

    // Leaves this part's choice for the block that finishes last, which alone returns true, with a choice among all.
    DEVICE bool meet(HubPart* parts, int n_parts, int part) {
        bool is_last = false;
        if (threadIdx.x == 0) {
            parts[part].best = best, parts[part].rivals = rivals;
            __threadfence();
            is_last = atomicAdd(&parts->n_arrived, 1) == n_parts - 1;
            __threadfence();
            if (is_last) parts->n_arrived = parts->own_link = 0;
        }
        if (__syncthreads_and(!is_last)) return false;
        best = {LOWEST, NONE, 0};
        for (HubPart* other = parts + threadIdx.x; other < parts + n_parts; other += BLOCK) {
            take({__ldcg(&other->best.gain), __ldcg(&other->best.cluster), __ldcg(&other->best.link)});
            rivals.second_gain = Most()(rivals.second_gain, __ldcg(&other->rivals.second_gain));
            rivals.weak_link = max(rivals.weak_link, __ldcg(&other->rivals.weak_link));
        }
        return true;
    }
};

// When refining, only single nodes move.
DEVICE bool is_tied_up(const Moves& moves, const Totals& own, const Totals& mover) { return moves.bounds && own.volume != mover.volume; }

DEVICE void sort_segment(const Moves& moves, const Task& task, const Batch& batch) {
    const int own = moves.labels[task.node];
    if (is_tied_up(moves, moves.totals[own].read(), node_totals(moves.level, task.node))) return;
    Links links;
    const Sum own_link = warp_reduce(links.load(moves.level, task, moves.labels, own), Plus());
    if (task.leads_warp() && own_link) increase(&moves.hub_parts[task.hub_segment - task.segment_index()].own_link, own_link);
    links.merge(task.group);
    sort_links(links, moves.hub_links[task.hub_segment], batch.salt);
}

DEVICE void propose(const Moves& moves, Task task, const Batch& batch) {
    const Group group = task.group;
    const bool is_hub = group.wide && task.hub_segment != NONE;
    const int node = max(task.node, 0);  // idle threads go through the motions on node 0
    const int own = moves.labels[node], bound = moves.bounds ? __ldg(moves.bounds + node) : 0;
    const Totals mover = node_totals(moves.level, node), own_totals = moves.totals[own].read();
    if (moves.bounds) {
        if (task.node != NONE && is_tied_up(moves, own_totals, mover)) moves.slack[node] = 0, task.node = NONE;
        if (group.everywhere(task.node == NONE)) return;
    }

    Links links;
    const int part = is_hub ? task.segment_index() : 0, first_part = task.hub_segment - part;
    const Sum own_link = is_hub ? moves.hub_parts[first_part].own_link
                                : group.reduce(links.load(moves.level, task, moves.labels, own), Plus());
    const Totals rest = without(own_totals, mover, own_link);
    const int64* columns = columns_of(moves, node);
    const double stay_gain = moves.formula.join_gain(rest, mover, own_link, moves.formula.expectations(columns, moves.totals[own].columns(), true));
    const Sum all_links = mover.volume - mover.within;
    const double expected = moves.formula.expectations(columns, columns, true).after;
    const double alone_gain = moves.formula.score(mover, expected);
    const double floor = PRUNING == LOOPS ? alone_gain - moves.formula.score({0, mover.volume, mover.size}, expected) : alone_gain > 0 ? alone_gain : 0.0;
    const double most_gain = moves.formula.score({mover.within + 2 * all_links, mover.volume, mover.size}, expected) - alone_gain;
    const double links_per_gain = PRUNING != NO_PRUNING && most_gain > 0 ? all_links / most_gain : 0.0;
    Sum needed = as_link((stay_gain - floor) * links_per_gain * SAFETY, own_link);
    if (task.node != NONE && all_links - own_link < needed) {
        if (group.lane == 0) moves.slack[node] = needed - (all_links - own_link);
        task.node = NONE;
        links.drop();
    }
    const int n_parts = is_hub ? count_segments(moves.level.degree(node)) : 1;
    if (!is_hub) {
        if (group.everywhere(task.node == NONE)) return;
        links.merge(group);
        if (moves.prune_weak_links && group.bin > 1) needed = max(needed, group.reduce(max(own_link, links.strongest()), Most()) / 2 + 1);
    } else if (task.node != NONE) {
        collect_part(moves.hub_links + first_part, n_parts, part, batch.salt);
    }

    const unsigned tie_salt = moves.seed ^ (moves.crowded ? node : 0);
    Choice choice = {{LOWEST, NONE, 0}, {floor, 0}, batch.wakes};
    if (group.lane == 0 && part == 0) choice.best = {Most()(LOWEST, break_tie(stay_gain, own, tie_salt)), own, own_link};
#pragma unroll 1
    for (int half = 0; half <= is_hub; half++) {
        if (is_hub) take_half(links, half);
        choice.consider(moves, links, mover, columns, needed, bound, tie_salt);
    }
#pragma unroll 1
    for (int round = 0; round <= is_hub; round++) {
        if (round && !choice.meet(moves.hub_parts + first_part, n_parts, part)) return;
        choice.share(group);
    }
    if (group.lane || task.node == NONE) return;

    Offer best = choice.best;
    bool is_trapped = false;
    if (rest.volume > 0 && alone_gain > best.gain) {
        const int vacancy = __umulhi(mix(node, batch.salt), moves.level.n_nodes);
        const Totals totals = moves.totals[vacancy].read();
        if (totals.volume == 0 && totals.size == 0) best.cluster = vacancy, best.link = 0;
        else is_trapped = SIGNED;
    }
    Sum lead = 0;  // where nobody is woken, nobody reads it
    if (batch.wakes)
        lead = min(as_link((best.gain - choice.rivals.second_gain) * links_per_gain, all_links),
                   as_link((best.gain - floor) * links_per_gain, all_links) - choice.rivals.weak_link);
    moves.slack[node] = is_trapped ? ACTIVE : max(Sum(0), min(lead, best.link));
    if (best.cluster == own) return;
    moves.movers[task.row - part] = node;
    if (moves.notes_targets()) moves.targets[node] = best.cluster;
    batch.inflow[best.cluster].increase({mover.within + 2 * best.link, mover.volume, mover.size});
    batch.inflow[best.cluster].add_columns(columns, 1);
    moves.proposals[task.row - part] = {stay_gain, own, best.cluster, best.link, own_link, 0, moves.totals[best.cluster]};
}

// The cluster that a node proposes to join in this batch. Those of the iteration's earlier batches are still noted.
DEVICE int target_of(const Moves& moves, int node, const Batch& batch) {
    return batch_of(node, moves.batch_bits, batch.salt) == batch.index ? moves.targets[node] : NONE;
}

DEVICE void count_company(const Moves& moves, Task task, const Batch& batch) {
    const int target = task.node == NONE ? NONE : moves.targets[task.node];
    if (target == NONE) task.node = NONE;
    int neighbours[PER_LANE];
    const int64 first = task.load(moves.level, neighbours);
    Sum company = 0;
#pragma unroll
    for (int k = 0; k < PER_LANE; k++)
        if (neighbours[k] != NONE && target_of(moves, neighbours[k], batch) == target) company += moves.level.weight(first + k * task.group.lanes());
    company = task.group.reduce_in_warp(company, Plus());
    if (task.leads_warp() && company) increase(&moves.proposals[task.row - task.segment_index()].company, company);
}

DEVICE bool still_gains(const Moves& moves, int node, const Totals& mover, const Proposal& proposal, const Batch& batch) {
    const Totals totals = proposal.target_totals.read(), others = without(batch.inflow[proposal.target].read(), mover, proposal.link);
    if (others.volume == 0) return true;
    const double share = mix(node, ~batch.salt) / 4294967296.0;
    const Totals grown = {totals.within + Sum(share * others.within), totals.volume + Sum(share * others.volume),
                          totals.size + Sum(share * others.size)};
    const Expected expected =
        moves.formula.expectations(columns_of(moves, node), proposal.target_totals.columns(), false, batch.inflow[proposal.target].columns(), share);
    return moves.formula.join_gain(grown, mover, proposal.link + Sum(share * proposal.company), expected) >= proposal.stay_gain;
}

// Admits a move, and applies it as far as that needs no row.
DEVICE void admit(const Moves& moves, int row, const Batch& batch) {
    const int node = moves.movers[row];
    if (node == NONE) return;
    const Proposal proposal = moves.proposals[row];
    const Totals mover = node_totals(moves.level, node);
    const int target = proposal.target, founder_target = moves.bounds ? target_of(moves, target, batch) : NONE;
    const bool gains = still_gains(moves, node, mover, proposal, batch);
    moves.movers[row] = NONE;
    if (!gains || !(founder_target == NONE || (founder_target == node && target < node))) {
        moves.slack[node] = ACTIVE;
        return;
    }
    moves.labels[node] = target;
    if (batch.wakes || TRACKS_WITHIN) moves.sources[node] = proposal.source;
    moves.totals[proposal.source].increase({-mover.within - 2 * proposal.own_link, -mover.volume, -mover.size});
    moves.totals[target].increase({mover.within + 2 * proposal.link, mover.volume, mover.size});
    moves.totals[proposal.source].add_columns(columns_of(moves, node), -1);
    moves.totals[target].add_columns(columns_of(moves, node), 1);
}

// Wakes the neighbours of a node that moved, and corrects within weights for those that moved with it.
DEVICE void tell_neighbours(const Moves& moves, Task task, const Batch& batch) {
    const int source = task.node == NONE ? NONE : moves.sources[task.node];
    if (__all_sync(ALL_LANES, source == NONE)) return;
    if (source == NONE) task.node = NONE;
    const int target = task.node == NONE ? NONE : moves.labels[task.node];
    int neighbours[PER_LANE], labels[PER_LANE] = {}, left[PER_LANE] = {};
    Sum weights[PER_LANE] = {}, to_source = 0, to_target = 0;
    const int64 first = task.load(moves.level, neighbours);
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
        const bool shares_batch = TRACKS_WITHIN && neighbours[k] != NONE && batch_of(neighbours[k], moves.batch_bits, batch.salt) == batch.index;
        if (!shares_batch && !batch.wakes) neighbours[k] = NONE;
        if (neighbours[k] == NONE) continue;
        left[k] = shares_batch ? moves.sources[neighbours[k]] : NONE;
        labels[k] = moves.labels[neighbours[k]];
        weights[k] = moves.level.weight(first + k * task.group.lanes());
    }
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
        if (neighbours[k] == NONE) continue;
        const bool is_enemy = SIGNED && weights[k] < 0;
        if (batch.wakes && (labels[k] != target || is_enemy))
            increase(moves.slack + neighbours[k], -((is_enemy ? -weights[k] : weights[k]) << (labels[k] == source)));
        if (left[k] == NONE) continue;
        to_source += weights[k] * (left[k] == source);
        to_target += weights[k] * ((labels[k] == target) - 2 * (left[k] == target));
    }
    if (!TRACKS_WITHIN) return;
    to_source = task.group.reduce_in_warp(to_source, Plus());
    to_target = task.group.reduce_in_warp(to_target, Plus());
    if (task.leads_warp() && to_source) increase(moves.totals[source].fields + TRACKS_WITHIN, to_source);
    if (task.leads_warp() && to_target) increase(moves.totals[target].fields + TRACKS_WITHIN, to_target);
}

template <class Arguments> DEVICE void make_singleton(const Arguments& args, int node) {
    args.labels[node] = node;
    args.totals[node] = StoredTotals::of(node_totals(args.level, node));
    for (int column = 0; column < N_COLUMNS; column++) args.totals[node].fields[FIRST_COLUMN + column] = columns_of(args, node)[column];
}

struct Singletons {
    Grid grid;
    Level level;
    int* labels;
    StoredTotals* totals;
#if N_COLUMNS
    const int64* columns;
#endif
};

KERNEL(singletons, Singletons) {
    for_each(args.level.n_nodes, [&](int node) { make_singleton(args, node); });
}

KERNEL(move_nodes, Moves) {
    const Grid& grid = args.grid;
    const Queue& queue = args.queue;
    const int n_nodes = args.level.n_nodes;
    clear_shared_tables();
    if (args.phases & SET_UP) {
        queue.clear(args.iterations);
        fill(args.movers, min(queue.bin_starts[HUB_BIN], int64(n_nodes >> args.batch_bits) + 1) + queue.segment_room, NONE);
        for_each(queue.segment_room, [&](int part) { args.hub_parts[part].own_link = args.hub_parts[part].n_arrived = 0; });
        for_each(n_nodes, [&](int node) {
            args.slack[node] = 0;
            args.inflow[node] = StoredTotals{};
            if (args.bounds) make_singleton(args, node);
        });
        grid.sync();  // set-up
    }

    bool turn = false;
    for (int iteration = args.first_iteration; iteration < args.end_iteration; iteration++) {
        const unsigned salt = mix(iteration, args.seed);
        const bool wakes = iteration >= args.full_iterations && iteration < args.iterations - 1 && !args.bounds;
        if (args.phases & SCHEDULE) {
            queue.build(grid, args.level, iteration, [&](int node) {
                const bool active = (iteration <= args.full_iterations || args.slack[node] < 0) && !(args.held && args.held[node]);
                if (wakes || TRACKS_WITHIN) args.sources[node] = NONE;
                if (args.notes_targets()) args.targets[node] = NONE;
                return active ? batch_of(node, args.batch_bits, salt) : NONE;
            });
            if (COMPACT) clear_shared_tables();
            if (args.phases & PROPOSE && iteration && queue.counts[iteration].n_nodes * max(args.patience, 1LL) <= (args.patience ? queue.counts[0].n_nodes : 0)) return;
        } else {
            queue.open(iteration);
        }
        for (int index = args.first_batch; index < args.end_batch; index++) {
            if (COMPACT) __syncthreads(), queue.open(iteration, index);
            if (!queue.count_rows(index)) continue;
            const Batch batch = {index, salt, wakes, args.inflow + (turn ? n_nodes : 0)};
            if (args.phases & PROPOSE) {
                if (queue.count_hub_segments(index)) {
                    for (int place = blockIdx.x; place < queue.count_hub_segments(index); place += gridDim.x)
                        sort_segment(args, queue.hub_task(index, place), batch);
                    grid.sync();  // hubs
                }
                queue.for_each_row(index, [&](const Task& task) { propose(args, task, batch); });
                grid.sync();  // propose
            }
            if (args.phases & ADMIT) {
                if (args.crowded) {
                    queue.for_each_row(index, [&](const Task& task) { count_company(args, task, batch); });
                    grid.sync();  // company
                }
                for_each(queue.count_rows(index), [&](int row) { admit(args, row, batch); });
                fill(args.inflow + (turn ? 0 : n_nodes), n_nodes, StoredTotals{});
                turn = !turn;
                grid.sync();  // admit
            }
            if (args.phases & APPLY && (wakes || (TRACKS_WITHIN && !args.bounds))) {
                queue.for_each_row(index, [&](const Task& task) { tell_neighbours(args, task, batch); });
                grid.sync();  // apply
            }
        }
        __syncthreads();  // after empty batches, before the next iteration reuses their counts
    }
}
