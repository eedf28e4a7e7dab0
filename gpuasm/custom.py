"""Where pickles of format 1 look for a user's own objective."""

from .objectives.custom import CustomObjective

__all__ = ["CustomObjective"]
