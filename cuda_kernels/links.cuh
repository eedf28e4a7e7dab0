// Adds up the weight that a row sends to each cluster.
#include "hashing.cuh"
#include "rows.cuh"

constexpr int SLOT_BITS = 3, SLOTS_PER_LANE = 1 << SLOT_BITS;
static_assert(SLOTS_PER_LANE == 2 * PER_LANE, "a table is at most half full");

// A group's hash table is the slots of its own threads. They are left empty after every use.
struct LinksShared : RowsShared {
    int decoys[WARP];  // never empty; probing one costs less than a branch around the probe
    int keys[SLOTS_PER_LANE * BLOCK];
    Sum repeats[SLOTS_PER_LANE * BLOCK];
};

DEVICE LinksShared& links_shared() { return *(LinksShared*)shared_memory(); }

DEVICE void clear_shared_tables() {
    if (threadIdx.x < WARP) links_shared().decoys[threadIdx.x] = 0;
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
        task.load(level, clusters, weights);
        Sum own_link = 0;
#pragma unroll
        for (int k = 0; k < PER_LANE; k++)
            if (clusters[k] != NONE) clusters[k] = labels[clusters[k]];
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

    // Adds the links to a table in shared memory, at `keys` and `repeats`. Of each cluster that is new there, the thread
    // keeps the link and notes the slot. The others it gives up. The warp probes in step, since threads that loop
    // apart are slow to meet again.
    DEVICE void offer(int* keys, Sum* repeats, int slot_bits, int (&slots)[PER_LANE]) {
        int found[PER_LANE], *decoy = links_shared().decoys + threadIdx.x % WARP;
        bool pending[PER_LANE];
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            slots[k] = clusters[k] * GOLDEN >> (32 - slot_bits);
            found[k] = NONE, pending[k] = clusters[k] != NONE;
        }
#pragma unroll 1
        for (int stride = 1;; stride++) {
#pragma unroll
            for (int k = 0; k < PER_LANE; k++) {
                const int key = atomicCAS(pending[k] ? keys + slots[k] : decoy, NONE, clusters[k]);
                found[k] = pending[k] ? key : found[k];
            }
#pragma unroll
            for (int k = 0; k < PER_LANE; k++) pending[k] = (found[k] != NONE) & (found[k] != clusters[k]);
            if (!__any_sync(ALL_LANES, pending[0] | pending[1] | pending[2] | pending[3])) break;
#pragma unroll
            for (int k = 0; k < PER_LANE; k++) slots[k] = (slots[k] + (pending[k] ? stride : 0)) & ((1 << slot_bits) - 1);
        }
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            if (found[k] != NONE) add_shared(repeats + slots[k], weights[k]);
            if (found[k] != NONE) clusters[k] = NONE;
        }
    }

    // Leaves each cluster with one thread of the group, at its whole weight.
    DEVICE void merge(const Group& group) {
        if (!group.wide && group.bin == 0) return merge_own();
        const int first_slot = (threadIdx.x - group.lane) * SLOTS_PER_LANE;
        int *keys = links_shared().keys + first_slot, slots[PER_LANE];
        Sum* repeats = links_shared().repeats + first_slot;
        offer(keys, repeats, group.bin + SLOT_BITS, slots);
        group.sync();
#pragma unroll
        for (int k = 0; k < PER_LANE; k++) {
            if (clusters[k] == NONE) continue;
            weights[k] += repeats[slots[k]];
            keys[slots[k]] = NONE;
            repeats[slots[k]] = 0;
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
