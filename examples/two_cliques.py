"""What scale and γ do to adaptive scale modularity: python examples/two_cliques.py [picture.png]"""

import sys

from gpuasm.axioms import plot_two_cliques

figure = plot_two_cliques(scales=[0, 1, 10], gammas=[0, 1, 2, 4])
picture = sys.argv[1] if len(sys.argv) > 1 else "two_cliques.png"
figure.savefig(picture)
print(f"Saved {picture}")
