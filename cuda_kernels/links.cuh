// Adds up the weight that a row sends to each cluster.
#include "hashing.cuh"
#include "rows.cuh"

constexpr int SLOTS_PER_LANE = 2 * PER_LANE;

// A group's hash table is the slots of its own threads. They are left empty after every use.
struct LinksShared : RowsShared {
    int keys[SLOTS_PER_LANE * BLOCK];
    Sum repeats[SLOTS_PER_LANE * BLOCK];
};
static_assert(sizeof(LinksShared) <= SHARED_BYTES, "the launcher gives too little shared memory");

DEVICE LinksShared& links_shared() { return *(LinksShared*)shared_memory(); }

DEVICE void clear_shared_tables() {
    for (int slot = threadIdx.x; slot < SLOTS_PER_LANE * BLOCK; slot += BLOCK) {
        links_shared().keys[slot] = NONE;
        links_shared().repeats[slot] = 0;
    }
}

DEVICE void add_shared(int* address, int value) { atomicAdd(address, value); }

// Shared memory has no 64-bit add, and carrying by hand beats the loop that stands in for one.
DEVICE void add_shared(int64* address, int64 value) {
    unsigned* halves = (unsigned*)address;
    const unsigned low = value, before = atomicAdd(halves, low);
    atomicAdd(halves + 1, unsigned(value >> 32) + (before + low < low));
}

// One thread's share of a row's links, in registers. An unused cluster is NONE.
struct Links {
    int clusters[PER_LANE];
    Sum weights[PER_LANE];

    // Loads the entries that leave cluster `own`, and returns the weight of those that stay.
    DEVICE Sum load(const Level& level, const Task& task, const int* labels, int own) {
        const int64 first = task.load(level, clusters);
        Sum own_link = 0;
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            weights[k] = clusters[k] == NONE ? 0 : level.weight(first + k * task.group.lanes());
            if (clusters[k] != NONE) clusters[k] = labels[clusters[k]];
        }
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            if (clusters[k] != own) continue;
            own_link += weights[k];
            clusters[k] = NONE;
        }
        return own_link;
    }

    DEVICE Sum strongest() const {
        Sum strongest = 0;
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) strongest = max(strongest, clusters[k] == NONE ? 0 : weights[k]);
        return strongest;
    }

    DEVICE void drop() {
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) clusters[k] = NONE;
    }

    // Adds the links to a table in shared memory. Of each cluster that is new there, the thread keeps the link and
    // notes the slot. The others it gives up.
    DEVICE void offer(int first_slot, int n_slots, int (&slots)[PER_LANE]) {
        int* keys = links_shared().keys;
        int found[PER_LANE];
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            slots[k] = first_slot + __umulhi(clusters[k] * GOLDEN, n_slots);
            found[k] = clusters[k] == NONE ? NONE : atomicCAS(keys + slots[k], NONE, clusters[k]);
        }
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            while (found[k] != NONE && found[k] != clusters[k]) {
                slots[k] = first_slot + ((slots[k] + 1) & (n_slots - 1));
                found[k] = atomicCAS(keys + slots[k], NONE, clusters[k]);
            }
        }
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            if (found[k] != NONE) add_shared(links_shared().repeats + slots[k], weights[k]);
            if (found[k] != NONE) clusters[k] = NONE;
        }
    }

    // Leaves each cluster with one thread of the group, at its whole weight.
    DEVICE void merge(const Group& group) {
        if (!group.wide && group.bin == 0) return merge_own();
        int slots[PER_LANE];
        offer((threadIdx.x - group.lane) * SLOTS_PER_LANE, group.lanes() * SLOTS_PER_LANE, slots);
        group.sync();
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            if (clusters[k] == NONE) continue;
            weights[k] += links_shared().repeats[slots[k]];
            links_shared().keys[slots[k]] = NONE;
            links_shared().repeats[slots[k]] = 0;
        }
        group.sync();
    }

    DEVICE void merge_own() {
#pragma unroll
        for (int k = 1; k < PER_LANE; k++)
#pragma unroll
            for (int earlier = 0; earlier < k; earlier++) {
                if (clusters[k] != clusters[earlier]) continue;
                weights[earlier] += weights[k];
                clusters[k] = NONE;
            }
    }
};
