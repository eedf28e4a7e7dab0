// What every kernel stands on. A kernel is one cooperative launch that runs all its phases, with a barrier across
// the grid between them: on small graphs a launch for each phase would cost more than the work.
//
// The launcher defines Sum (the integer type of weights), Weight (the user's float type), BLOCK and COMPACT.
// Each kernel takes one struct of 8-byte fields. The launcher reads the structs from here, and fills them in by name.

typedef long long int64;
typedef unsigned long long uint64;

constexpr int WARP_BITS = 5, WARP = 1 << WARP_BITS, WARPS = BLOCK / WARP;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int NONE = -1;

#define DEVICE __device__ __forceinline__
#define KERNEL(name, Arguments) \
    extern "C" __global__ void __launch_bounds__(BLOCK, 1024 / BLOCK) name(const __grid_constant__ Arguments args)

#ifdef __CUDACC__  // the host shim of the tests brings its own
DEVICE char* shared_memory() {
    extern __shared__ __align__(16) char bytes[];
    return bytes;
}

DEVICE unsigned load_acquire(const unsigned* address) {
    unsigned value;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
    return value;
}

DEVICE unsigned add_release(unsigned* address, unsigned value) {
    unsigned old;
    asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;" : "=r"(old) : "l"(address), "r"(value) : "memory");
    return old;
}

// Atomic adds that do not wait for the old value. In a kernel with fences the compiler would wait even so.
DEVICE void increase(int* address, int value) {
    asm volatile("red.relaxed.gpu.global.add.s32 [%0], %1;" ::"l"(__cvta_generic_to_global(address)), "r"(value));
}
DEVICE void increase(int64* address, int64 value) {
    asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(address)), "l"(value));
}
DEVICE void increase(double* address, double value) {
    asm volatile("red.relaxed.gpu.global.add.f64 [%0], %1;" ::"l"(__cvta_generic_to_global(address)), "d"(value));
}

// Keeps the compiler from working out an address afresh, in 64 bits, for each entry of a row.
template <class T> DEVICE const T* settled(const T* address) {
    asm("" : "+l"(address));
    return address;
}

// CuPy compiles with -ftz, under which a plain cast would turn the smallest floats into 0.
DEVICE double widen(float value) {
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
    return wide;
}
#endif
DEVICE double widen(double value) { return value; }

struct Plus {
    template <class T> DEVICE T operator()(T a, T b) const { return a + b; }
};
struct Least {
    template <class T> DEVICE T operator()(T a, T b) const { return b < a ? b : a; }
};
struct Most {
    template <class T> DEVICE T operator()(T a, T b) const { return b > a ? b : a; }
};

template <class T> DEVICE T from_lane_xor(T value, int bits) { return __shfl_xor_sync(ALL_LANES, value, bits); }

// Combines `value` over each aligned run of 2^bits lanes of a warp. All of the warp must call it.
template <class T, class Combine> DEVICE T warp_reduce(T value, Combine combine, int bits = WARP_BITS) {
#pragma unroll
    for (int bit = 0; bit < WARP_BITS; bit++) {
        if (bit >= bits) break;
        value = combine(value, from_lane_xor(value, 1 << bit));
    }
    return value;
}

DEVICE int thread_index() { return blockIdx.x * BLOCK + threadIdx.x; }
DEVICE int thread_count() { return gridDim.x * BLOCK; }

template <class Visit> DEVICE void for_each(int64 count, Visit visit) {
    for (int64 index = thread_index(); index < count; index += thread_count()) visit(index);
}

template <class T> DEVICE void fill(T* array, int64 count, T value) {
    for_each(count, [&](int64 index) { array[index] = value; });
}

struct Grid {
    unsigned* barrier;
    int64* block_sums;

    // The blocks' increments total 2^31, so the top bit flips when the last arrives and nothing needs resetting.
    DEVICE void sync() const {
        __syncthreads();
        if (gridDim.x == 1) return;
        if (threadIdx.x == 0) {
            const unsigned before = add_release(barrier, blockIdx.x ? 1u : 0x80000000u - (gridDim.x - 1));
            while (((load_acquire(barrier) ^ before) & 0x80000000u) == 0) {}
        }
        __syncthreads();
    }

    // Calls emit(index, value(index), the sum of the values before it), and returns the sum of all.
    // Syncs once, after the first reading of the values. Sync again before the next scan.
    template <class Value, class Emit> DEVICE int64 scan(int64 count, Value value, Emit emit) const {
        constexpr int UNROLL = 4;
        int64* warp_sums = (int64*)shared_memory();
        const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
        const int64 share = (count + thread_count() - 1) / thread_count() * WARP;  // each warp has one stretch
        const int64 first = thread_index() / WARP * share, last = min(first + share, count);

        int64 sum = 0;
#pragma unroll 4
        for (int64 index = first + lane; index < last; index += WARP) sum += value(index);
        sum = warp_reduce(sum, Plus());
        if (lane == 0) warp_sums[warp] = sum;
        __syncthreads();
        int64 before = warp_reduce(lane < warp ? warp_sums[lane] : 0, Plus());
        if (warp == WARPS - 1 && lane == 0) block_sums[blockIdx.x] = before + sum;
        sync();  // scan

        int64 total = 0, earlier = 0;
        for (int block = lane; block < gridDim.x; block += WARP) {
            total += block_sums[block];
            earlier += block < blockIdx.x ? block_sums[block] : 0;
        }
        before += warp_reduce(earlier, Plus());
        for (int64 start = first; start < last; start += UNROLL * WARP) {
            decltype(value(0)) values[UNROLL];
#pragma unroll
            for (int k = 0; k < UNROLL; k++) values[k] = start + k * WARP + lane < last ? value(start + k * WARP + lane) : 0;
#pragma unroll
            for (int k = 0; k < UNROLL; k++) {
                if (start + k * WARP >= last) break;
                int64 stretch;
                const int64 offset = warp_prefix(values[k], stretch);
                if (start + k * WARP + lane < last) emit(start + k * WARP + lane, values[k], before + offset);
                before += stretch;
            }
        }
        return warp_reduce(total, Plus());
    }

    static DEVICE int64 warp_prefix(bool flag, int64& total) {
        const unsigned flags = __ballot_sync(ALL_LANES, flag);
        total = __popc(flags);
        return __popc(flags & ((1u << threadIdx.x % WARP) - 1));
    }

    template <class T> static DEVICE T warp_prefix(T value, T& total) {
        T sum = value;
        for (int distance = 1; distance < WARP; distance *= 2) {
            const T lower = __shfl_up_sync(ALL_LANES, sum, distance);
            if (threadIdx.x % WARP >= distance) sum += lower;
        }
        total = __shfl_sync(ALL_LANES, sum, WARP - 1);
        return sum - value;
    }
};
