// Just enough of CUDA to run the real kernels on one host thread. Every CUDA thread is a fibre, and a fibre runs
// until it must wait, so barriers and warp operations behave. Their order is shuffled anew in each launch.
#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <ucontext.h>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

using std::floor, std::fabs, std::frexp, std::ldexp, std::max, std::min, std::rint, std::sqrt;

struct Index {
    unsigned x;
};
static Index threadIdx, blockIdx, gridDim;

namespace shim {

constexpr size_t STACK_BYTES = 32 << 10;

struct Fibre {
    jmp_buf resume;
    unsigned thread, block, n_exchanges, n_votes;
    bool finished;
};

struct Barrier {
    std::vector<Fibre*> waiting;
};

struct Warp {
    Barrier barrier;
    unsigned long long values[2][32];
};

struct Block {
    std::vector<char> shared;
    std::vector<Warp> warps;
    Barrier barrier;
    unsigned last_dissent[2];
};

static std::vector<Block> blocks;
static std::vector<Fibre*> ready, polling;
static Fibre* current;
static jmp_buf scheduler;
static unsigned block_size;
static void (*body)();
static std::mt19937 dice;

inline void suspend() {
    if (!_setjmp(current->resume)) _longjmp(scheduler, 1);
}

inline void arrive(Barrier& barrier, size_t count) {
    barrier.waiting.push_back(current);
    if (barrier.waiting.size() == count) {
        ready.insert(ready.end(), barrier.waiting.begin(), barrier.waiting.end());
        barrier.waiting.clear();
    }
    suspend();
}

inline Warp& warp() { return blocks[blockIdx.x].warps[threadIdx.x / 32]; }

// Publishes a value to the warp, and returns every lane's.
template <class T> const unsigned long long* exchange(T value) {
    unsigned long long* values = warp().values[current->n_exchanges++ & 1];
    values[threadIdx.x % 32] = 0;
    std::memcpy(values + threadIdx.x % 32, &value, sizeof value);
    arrive(warp().barrier, 32);
    return values;
}

// A fibre is made once and serves every launch. It switches by longjmp, since swapcontext calls the kernel.
inline void serve() {
    while (true) {
        suspend();
        body();
        current->finished = true;
    }
}

inline Fibre* make_fibre() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {std::malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, serve, 0);
    current = new Fibre();
    if (!_setjmp(scheduler)) setcontext(&context);
    return current;
}

__attribute__((noinline)) inline void resume(Fibre* fibre) {
    current = fibre, threadIdx.x = fibre->thread, blockIdx.x = fibre->block;
    if (!_setjmp(scheduler)) _longjmp(fibre->resume, 1);
}

// Returns how many threads were left waiting for ever.
inline int run(void (*kernel)(), unsigned n_blocks, unsigned n_threads, size_t shared_bytes) {
    static std::vector<Fibre*> fibres;
    while (fibres.size() < n_blocks * n_threads) fibres.push_back(make_fibre());
    body = kernel, gridDim.x = n_blocks, block_size = n_threads;
    blocks.assign(n_blocks, Block{std::vector<char>(shared_bytes, 0x5B), std::vector<Warp>(n_threads / 32), {}});
    for (unsigned index = 0; index < n_blocks * n_threads; index++) {
        Fibre* fibre = fibres[index];
        fibre->thread = index % n_threads, fibre->block = index / n_threads, fibre->n_exchanges = fibre->n_votes = 0, fibre->finished = false;
        ready.push_back(fibre);
    }
    std::shuffle(ready.begin(), ready.end(), dice);
    for (int idle_rounds = 0; idle_rounds < 3;) {
        size_t n_resumed = 0, n_polling = ready.size();
        for (; !ready.empty(); n_resumed++) {  // last in, first out: warps run far ahead of each other
            Fibre* fibre = ready.back();
            ready.pop_back();
            resume(fibre);
        }
        idle_rounds = n_resumed == n_polling && polling.size() == n_polling ? idle_rounds + 1 : 0;
        ready.swap(polling);
    }
    const int n_stuck = std::count_if(fibres.begin(), fibres.begin() + n_blocks * n_threads, [](Fibre* f) { return !f->finished; });
    if (n_stuck) fibres.clear(), ready.clear();
    return n_stuck;
}

template <class Arguments> int launch(void (*kernel)(Arguments), const char* packed, size_t n_bytes, unsigned n_blocks, unsigned n_threads, size_t shared_bytes) {
    static void (*function)(Arguments);
    static Arguments arguments;
    if (n_bytes != sizeof arguments) return -1;
    std::memcpy((void*)&arguments, packed, n_bytes);
    function = kernel;
    return run([] { function(arguments); }, n_blocks, n_threads, shared_bytes);
}

}  // namespace shim

inline char* shared_memory() { return shim::blocks[blockIdx.x].shared.data(); }
inline double widen(float value) { return value; }

inline unsigned load_acquire(const unsigned* address) {
    shim::polling.push_back(shim::current);
    shim::suspend();
    return *(const volatile unsigned*)address;
}

inline void __syncthreads() { shim::arrive(shim::blocks[blockIdx.x].barrier, shim::block_size); }
inline bool __syncthreads_and(bool flag) {
    shim::Block& block = shim::blocks[blockIdx.x];
    const unsigned vote = ++shim::current->n_votes;  // votes alternate between two places, so none needs resetting
    if (!flag) block.last_dissent[vote & 1] = vote;
    __syncthreads();
    return block.last_dissent[vote & 1] != vote;
}
inline void __syncwarp() { shim::arrive(shim::warp().barrier, 32); }
inline void __threadfence() {}

template <class T> T __shfl_sync(unsigned, T value, int lane) {
    std::memcpy(&value, shim::exchange(value) + lane, sizeof value);
    return value;
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits) { return __shfl_sync(mask, value, threadIdx.x % 32 ^ bits); }
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
    const unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane < distance ? lane : lane - distance);
}
inline unsigned __ballot_sync(unsigned, bool flag) {
    const unsigned long long* flags = shim::exchange(flag);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++) ballot |= unsigned(flags[lane]) << lane;
    return ballot;
}
inline bool __any_sync(unsigned mask, bool flag) { return __ballot_sync(mask, flag) != 0; }
inline bool __all_sync(unsigned mask, bool flag) { return __ballot_sync(mask, !flag) == 0; }

template <class T, class V> T atomicAdd(T* address, V value) {
    const T old = *address;
    *address = old + value;
    return old;
}
template <class T> void increase(T* address, T value) { *address += value; }
inline unsigned add_release(unsigned* address, unsigned value) { return atomicAdd(address, value); }
inline int atomicMin(int* address, int value) {
    const int old = *address;
    *address = min(old, value);
    return old;
}
inline int atomicCAS(int* address, int expected, int value) {
    const int old = *address;
    if (old == expected) *address = value;
    return old;
}

template <class T> const T* settled(const T* address) { return address; }
template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
