// Adds up the links of a row that is too long for one block, without a table in global memory.
//
// First each segment sorts its links by a hash of the cluster. After a barrier, each takes one part of the range of
// hashes and collects that part from all the segments. So a cluster's whole link ends up with one block.
#include "links.cuh"

struct alignas(2 * sizeof(Sum)) Link {
    int cluster;
    Sum weight;
};

struct SortedSegment {
    Link links[SEGMENT];
    unsigned short bucket_ends[BLOCK];
};

DEVICE int bucket_of(unsigned hash) { return hash >> (32 - BLOCK_BIN); }

// `links` must be merged, which leaves the block's table free to count in.
DEVICE void sort_links(const Links& links, SortedSegment& out, unsigned salt) {
    int *counts = (int*)links_shared().repeats, *warp_sums = (int*)rows_shared().partials, ranks[PER_LANE] = {};
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
#pragma unroll
    for (int k = 0; k < PER_LANE; k++)
        if (links.clusters[k] != NONE) ranks[k] = atomicAdd(counts + bucket_of(mix(links.clusters[k], salt)), 1);
    __syncthreads();
    const int count = counts[threadIdx.x];
    int in_warp, start = Grid::warp_prefix(count, in_warp);
    if (lane == 0) warp_sums[warp] = in_warp;
    __syncthreads();
    counts[threadIdx.x] = start += warp_reduce(lane < warp ? warp_sums[lane] : 0, Plus());
    out.bucket_ends[threadIdx.x] = start + count;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < PER_LANE; k++)
        if (links.clusters[k] != NONE)
            out.links[counts[bucket_of(mix(links.clusters[k], salt))] + ranks[k]] = {links.clusters[k], links.weights[k]};
    __syncthreads();
    counts[threadIdx.x] = 0;
    __syncthreads();
}

// Fills the block's table with one part. It expects at most half as many clusters as there are slots.
DEVICE void collect_part(const SortedSegment* segments, int n_segments, int part, unsigned salt) {
    const int first_bucket = unsigned(part) * BLOCK / n_segments, last_bucket = ((part + 1u) * BLOCK - 1) / n_segments;
    const int bits = max(0, BLOCK_BIN - (32 - __clz(n_segments - 1))), lanes = 1 << bits;  // threads for each segment
    for (int source = threadIdx.x >> bits; __any_sync(ALL_LANES, source < n_segments); source += BLOCK >> bits) {
        const SortedSegment& segment = segments[min(source, n_segments - 1)];
        const int start = first_bucket ? segment.bucket_ends[first_bucket - 1] : 0;
        const int end = source < n_segments ? segment.bucket_ends[last_bucket] : 0;
        for (int index = start + (threadIdx.x & (lanes - 1)); __any_sync(ALL_LANES, index < end); index += PER_LANE * lanes) {
            Links links;
            int slots[PER_LANE];
#pragma unroll
            for (int k = 0; k < PER_LANE; k++) {
                const Link link = index + k * lanes < end ? segment.links[index + k * lanes] : Link{NONE, 0};
                links.clusters[k] = __umulhi(mix(link.cluster, salt), n_segments) == part ? link.cluster : NONE;
                links.weights[k] = link.weight;
            }
            links.offer(links_shared().keys, links_shared().repeats, BLOCK_BIN + SLOT_BITS, slots);
#pragma unroll
            for (int k = 0; k < PER_LANE; k++)
                if (links.clusters[k] != NONE) add_shared(links_shared().repeats + slots[k], links.weights[k]);
        }
    }
    __syncthreads();
}

// Moves the first or the second half of the block's table into registers.
DEVICE void take_half(Links& links, int half) {
#pragma unroll
    for (int k = 0; k < PER_LANE; k++) {
        const int slot = (half * PER_LANE + k) * BLOCK + threadIdx.x;
        links.clusters[k] = links_shared().keys[slot], links.weights[k] = links_shared().repeats[slot];
        links_shared().keys[slot] = NONE, links_shared().repeats[slot] = 0;
    }
}
