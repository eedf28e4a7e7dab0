"""An objective of one's own, used and then checked: python examples/own_objective.py

The command line checks it too: gpuasm axioms examples/own_objective.py:damped
"""

import math
from pathlib import Path

import gpuasm


@gpuasm.objective
def damped(within, volume, size, cost=0.5):
    return within / math.sqrt(volume) - cost


if __name__ == "__main__":
    graph = gpuasm.read(Path(__file__).with_name("towns.csv"))
    print(gpuasm.sweep(graph, [damped(cost=cost) for cost in (0, 1, 4, 16, 32)]), end="\n\n")
    print(gpuasm.axioms.check(damped))
