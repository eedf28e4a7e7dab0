"""The search for good clusters. `leiden.py` has its phases, and `solvers.py` is the way in."""
