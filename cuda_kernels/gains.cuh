// Changes in the objective. The launcher defines SCORE, N_CONSTANTS, TRACKS_WITHIN, TRACKS_SIZE and PRUNING from its formula.
#include "rows.cuh"

constexpr int N_TOTALS = 1 + TRACKS_WITHIN + TRACKS_SIZE;

// Of a cluster or a node. What the formula does not need stays 0.
struct Totals {
    Sum within, volume, size;
};

struct alignas(N_TOTALS == 2 ? 2 * sizeof(Sum) : sizeof(Sum)) StoredTotals {
    Sum fields[N_TOTALS];

    static DEVICE StoredTotals of(const Totals& totals) {
        StoredTotals stored = {{totals.volume}};
        if (TRACKS_WITHIN) stored.fields[TRACKS_WITHIN] = totals.within;
        if (TRACKS_SIZE) stored.fields[N_TOTALS - 1] = totals.size;
        return stored;
    }

    DEVICE Totals read() const {
        const StoredTotals copy = *this;  // one load
        return {TRACKS_WITHIN ? copy.fields[TRACKS_WITHIN] : 0, copy.fields[0], TRACKS_SIZE ? copy.fields[N_TOTALS - 1] : 0};
    }

    DEVICE void increase(const Totals& totals) {
        const StoredTotals change = of(totals);
#pragma unroll
        for (int field = 0; field < N_TOTALS; field++) ::increase(fields + field, change.fields[field]);
    }
};

DEVICE Totals node_totals(const Level& level, int node) {
    return {__ldg(level.loops + node), __ldg(level.volumes + node), TRACKS_SIZE ? __ldg(level.sizes + node) : 0};
}

// A cluster less a node that has this link to the rest of it.
DEVICE Totals without(const Totals& cluster, const Totals& node, Sum link) {
    return {TRACKS_WITHIN ? cluster.within - node.within - 2 * link : 0, cluster.volume - node.volume, cluster.size - node.size};
}

struct Formula {
    double constants[N_CONSTANTS];

    DEVICE double score(double within, double volume, double size) const { SCORE }

    DEVICE double score(const Totals& totals) const { return score(totals.within, totals.volume, totals.size); }

    // The change in a cluster's score when a node with this link joins it. An empty cluster scores 0.
    DEVICE double join_gain(const Totals& cluster, const Totals& node, Sum link) const {
        const double before = cluster.volume > 0 ? score(cluster) : 0.0;
        return score({cluster.within + node.within + 2 * link, cluster.volume + node.volume, cluster.size + node.size}) - before;
    }
};
