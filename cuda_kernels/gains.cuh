// Changes in the objective. The launcher defines SCORE, N_CONSTANTS, TRACKS_WITHIN, TRACKS_SIZE and PRUNING from its formula,
// and N_COLUMNS, PAIRED and SIGNED from the kind of graph. Those three are 0 for a plain one.
#include "rows.cuh"

constexpr int FIRST_COLUMN = 1 + TRACKS_WITHIN + TRACKS_SIZE;
constexpr int N_TOTALS = FIRST_COLUMN + N_COLUMNS;

// Of a cluster or a node. What the formula does not need stays 0.
struct Totals {
    Sum within, volume, size;
};

struct alignas(N_TOTALS == 2 ? 2 * sizeof(Sum) : sizeof(Sum)) StoredTotals {
    Sum fields[N_TOTALS];

    static DEVICE StoredTotals of(const Totals& totals) {
        StoredTotals stored = {{totals.volume}};
        if (TRACKS_WITHIN) stored.fields[TRACKS_WITHIN] = totals.within;
        if (TRACKS_SIZE) stored.fields[FIRST_COLUMN - 1] = totals.size;
        return stored;
    }

    DEVICE Totals read() const {
        if constexpr (N_COLUMNS > 0) return unpack();
        const StoredTotals copy = *this;  // one load
        return copy.unpack();
    }

    DEVICE Totals unpack() const { return {TRACKS_WITHIN ? fields[TRACKS_WITHIN] : 0, fields[0], TRACKS_SIZE ? fields[FIRST_COLUMN - 1] : 0}; }

    DEVICE const Sum* columns() const { return fields + FIRST_COLUMN; }

    DEVICE void add_columns(const int64* own, int sign) {
        for (int column = 0; column < N_COLUMNS; column++)
            if (own[column]) ::increase(fields + FIRST_COLUMN + column, Sum(sign * own[column]));
    }

    DEVICE void increase(const Totals& totals) {
        const StoredTotals change = of(totals);
#pragma unroll
        for (int field = 0; field < FIRST_COLUMN; field++) ::increase(fields + field, change.fields[field]);
    }
};

DEVICE Totals node_totals(const Level& level, int node) {
    return {__ldg(level.loops + node), __ldg(level.volumes + node), TRACKS_SIZE ? __ldg(level.sizes + node) : 0};
}

// A cluster less a node that has this link to the rest of it.
DEVICE Totals without(const Totals& cluster, const Totals& node, Sum link) {
    return {TRACKS_WITHIN ? cluster.within - node.within - 2 * link : 0, cluster.volume - node.volume, cluster.size - node.size};
}

// A cluster's expected within weight without a node, and with it.
struct Expected {
    double before, after;
};

struct Formula {
    double constants[N_CONSTANTS];

    DEVICE double score(double within, double volume, double size, double expected) const { SCORE }

    DEVICE double score(const Totals& totals, double expected) const { return score(totals.within, totals.volume, totals.size, expected); }

    // The change in a cluster's score when a node with this link joins it. An empty cluster scores 0.
    DEVICE double join_gain(const Totals& cluster, const Totals& node, Sum link, const Expected& expected) const {
        const double before = cluster.volume > 0 ? score(cluster, expected.before) : 0.0;
        return score({cluster.within + node.within + 2 * link, cluster.volume + node.volume, cluster.size + node.size}, expected.after) - before;
    }

    // The cluster's columns are those at `base`, with a share of what those at `crowd` hold besides the node's `own`.
    template <class T> DEVICE Expected expectations(const int64* own, const T* base, bool has_node, const T* crowd = nullptr, double share = 0) const {
        Expected expected = {};
        for (int first = 0; first < N_COLUMNS; first += 1 + PAIRED) {
            const int second = first + PAIRED;
            const double factor = constants[N_CONSTANTS - ((N_COLUMNS - first) >> PAIRED)];
            int64 one = base[first] - own[first] * has_node, other = base[second] - own[second] * has_node;
            if (crowd) one += int64(share * (crowd[first] - own[first])), other += int64(share * (crowd[second] - own[second]));
            expected.before += factor * (double(one) * double(other));
            expected.after += factor * (double(one + own[first]) * double(other + own[second]));
        }
        return expected;
    }
};

// The node's own columns, from the arguments of a kernel.
template <class Arguments> DEVICE const int64* columns_of(const Arguments& args, int node) {
    if constexpr (N_COLUMNS > 0) return args.columns + int64(node) * N_COLUMNS;
    return nullptr;
}
