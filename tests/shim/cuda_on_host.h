// Just enough of CUDA to run the real kernels on one host thread. Every CUDA thread is a fibre, and a fibre runs
// until it must wait, so barriers and warp operations behave. Their order is shuffled anew in each launch.
// It does without the C++ library, whose headers take longer to compile than most kernels.
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

extern "C" double floor(double), fabs(double), rint(double), sqrt(double), frexp(double, int*), ldexp(double, int);
template <class T> T min(T a, T b) { return b < a ? b : a; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

struct Index {
    unsigned x;
};
static Index threadIdx, blockIdx, gridDim;

namespace shim {

constexpr unsigned MOST_BLOCKS = 3, MOST_WARPS = 32, MOST_THREADS = MOST_BLOCKS * MOST_WARPS * 32;
constexpr size_t STACK_BYTES = (32 << 10) + 448;  // not a power of two, or the stacks would share their cache lines

struct Fibre {
    void* resume[5];
    Fibre* next;
    unsigned thread, block, n_exchanges, n_votes;
};

// A stack of fibres.
struct Fibres {
    Fibre *top, *bottom;
    unsigned count;

    void push(Fibre* fibre) {
        if (!count++) bottom = fibre;
        fibre->next = top, top = fibre;
    }
    Fibre* pop() {
        Fibre* fibre = top;
        top = fibre->next, count--;
        return fibre;
    }
    void take(Fibres& others) {
        if (!others.count) return;
        if (!count) bottom = others.bottom;
        others.bottom->next = top, top = others.top, count += others.count;
        others = {};
    }
};

struct Warp {
    Fibres waiting;
    unsigned ballots[2];
    unsigned long long values[2][32];
};

struct Block {
    Fibres waiting;
    unsigned last_dissent[2];
    Warp warps[MOST_WARPS];
    alignas(16) char shared[228 << 10];
};

static Block blocks[MOST_BLOCKS];
static Fibre fibres[MOST_THREADS], scheduler, *current;
static Fibres ready, polling;
static unsigned block_size, n_made, n_running, n_resumed;
static void (*body)();

// The compiler's own setjmp saves three words. libc's is several times as slow, and swapcontext calls the kernel.
#ifdef __x86_64__
// It does the same here without a call that never returns, after which the processor would mispredict each return.
__attribute__((noipa)) static void switch_context(void** from, void** to) {
    asm volatile(
        "lea 1f(%%rip), %%rax; mov %%rbp, (%0); mov %%rax, 8(%0); mov %%rsp, 16(%0);"
        "mov (%1), %%rbp; mov 16(%1), %%rsp; jmp *8(%1); 1:"
        : "+D"(from), "+S"(to)::"rax", "rbx", "r12", "r13", "r14", "r15", "memory");
}
#else
__attribute__((noipa)) static void jump(void** to) { __builtin_longjmp(to, 1); }
__attribute__((noipa)) static void switch_context(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}
#endif

// Last in, first out: warps run far ahead of each other.
static void suspend() {
    Fibre *from = current, *to = ready.count ? ready.pop() : &scheduler;
    current = to, threadIdx.x = to->thread, blockIdx.x = to->block, n_resumed++;
    switch_context(from->resume, to->resume);
}

static void arrive(Fibres& waiting, unsigned count) {
    waiting.push(current);
    if (waiting.count == count) ready.take(waiting);
    suspend();
}

inline Warp& warp() { return blocks[blockIdx.x].warps[threadIdx.x / 32]; }

// Publishes a value to the warp, and returns every lane's.
template <class T> const unsigned long long* exchange(T value) {
    unsigned long long* values = warp().values[current->n_exchanges++ & 1];
    memcpy(values + threadIdx.x % 32, &value, sizeof value);
    arrive(warp().waiting, 32);
    return values;
}

// A fibre is made once and serves every launch.
static void serve() {
    while (true) {
        suspend();
        body();
        n_running--;
    }
}

__attribute__((noipa)) static void make_fibre(Fibre* fibre) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, serve, 0);
    current = fibre;
    if (!__builtin_setjmp(scheduler.resume)) setcontext(&context);
}

// Returns how many threads were left waiting for ever.
static int run(void (*kernel)(), unsigned n_blocks, unsigned n_threads, size_t shared_bytes) {
    static Fibre* order[MOST_THREADS];
    static unsigned dice;
    body = kernel, gridDim.x = n_blocks, block_size = n_threads, n_running = n_blocks * n_threads;
    while (n_made < n_running) make_fibre(fibres + n_made++);
    for (Block* block = blocks; block < blocks + n_blocks; block++) {
        memset(block, 0, block->shared - (char*)block);
        memset(block->shared, 0x5B, shared_bytes);
    }
    for (unsigned index = 0; index < n_running; index++) {
        Fibre* fibre = fibres + index;
        fibre->thread = index % n_threads, fibre->block = index / n_threads, fibre->n_exchanges = fibre->n_votes = 0;
        const unsigned place = rand_r(&dice) % (index + 1);
        order[index] = order[place], order[place] = fibre;
    }
    for (unsigned index = 0; index < n_running; index++) ready.push(order[index]);
    for (int idle_rounds = 0; idle_rounds < 3;) {
        const unsigned n_polling = ready.count;
        current = &scheduler, n_resumed = 0;
        suspend();
        idle_rounds = n_resumed == n_polling + 1 && polling.count == n_polling ? idle_rounds + 1 : 0;
        ready.take(polling);
    }
    if (n_running) n_made = 0, ready = {};
    return n_running;
}

template <class Arguments>
int launch(void (*kernel)(Arguments), const char* packed, unsigned n_blocks, unsigned n_threads, size_t shared_bytes) {
    static void (*function)(Arguments);
    static Arguments arguments;
    memcpy((void*)&arguments, packed, sizeof arguments);
    function = kernel;
    return run([] { function(arguments); }, n_blocks, n_threads, shared_bytes);
}

}  // namespace shim

#define LAUNCHER(name) \
    extern "C" int launch_##name(const char* packed, int n_blocks, int n_threads, int shared_bytes) { \
        return shim::launch(name, packed, n_blocks, n_threads, shared_bytes); \
    }

inline char* shared_memory() { return shim::blocks[blockIdx.x].shared; }
inline double widen(float value) { return value; }

inline unsigned load_acquire(const unsigned* address) {
    shim::polling.push(shim::current);
    shim::suspend();
    return *(const volatile unsigned*)address;
}

inline void __syncthreads() { shim::arrive(shim::blocks[blockIdx.x].waiting, shim::block_size); }
inline bool __syncthreads_and(bool flag) {
    shim::Block& block = shim::blocks[blockIdx.x];
    const unsigned vote = ++shim::current->n_votes;  // votes alternate between two places, so none needs resetting
    if (!flag) block.last_dissent[vote & 1] = vote;
    __syncthreads();
    return block.last_dissent[vote & 1] != vote;
}
inline void __syncwarp() { shim::arrive(shim::warp().waiting, 32); }
inline void __threadfence() {}

template <class T> T __shfl_sync(unsigned, T value, int lane) {
    memcpy(&value, shim::exchange(value) + lane, sizeof value);
    return value;
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits) { return __shfl_sync(mask, value, threadIdx.x % 32 ^ bits); }
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
    const unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane < distance ? lane : lane - distance);
}
inline unsigned __ballot_sync(unsigned, bool flag) {
    unsigned& ballot = shim::warp().ballots[shim::current->n_exchanges++ & 1];
    ballot = ballot & ~(1u << threadIdx.x % 32) | unsigned(flag) << threadIdx.x % 32;
    __syncwarp();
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
inline long long atomicMax(long long* address, long long value) {
    const long long old = *address;
    *address = old < value ? value : old;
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
