"""The names in the module `cupy`: those that the stand-in offers, those that CuPy lacks, and those left open."""

from typing import Any

import numpy as np

# NumPy has these and CuPy does not.
_ABSENT = """block bytes_ char ctypeslib datetime64 dtypes emath errstate False_ frompyfunc geomspace
    histogram_bin_edges insert isnat longdouble ma matrix matvec memmap nanpercentile nanquantile ndenumerate nditer
    object_ rec recarray seterr spacing str_ strings timedelta64 True_ unstack vecdot vecmat void"""
# CuPy's arrays have these and the stand-in's do not.
_UNMODELLED = """base byteswap choose compress conj conjugate cstruct cumprod diagonal dump dumps flat imag mT mdspan
    partition ptp put real reduced_view scatter_add scatter_max scatter_min set std swapaxes toDlpack tofile trace
    var"""
# CuPy takes these from NumPy.
_SHARED = """bool_ dtype finfo float16 float32 float64 floating iinfo inf int8 int16 int32 int64 integer intp isscalar
    issubdtype nan newaxis pi promote_types uint8 uint16 uint32 uint64"""

ABSENT, UNMODELLED_MEMBERS = set(_ABSENT.split()), set(_UNMODELLED.split())
NAMES: dict[str, Any] = {name: getattr(np, name) for name in _SHARED.split()} | {"__version__": "14.1.0"}
COMPARISONS = dict(lt="less", le="less_equal", eq="equal", ne="not_equal", gt="greater", ge="greater_equal")


class NotModelled(BaseException):
    """CuPy may well do this, but the stand-in cannot tell. No `except Exception` hides that.

    Read what CuPy's function refuses, and add it to `functions.py`.
    """


def lookup(name: str) -> Any:
    """`cupy.<name>`."""
    if name in NAMES:
        return NAMES[name]
    if name in ABSENT or name.startswith("_") or not hasattr(np, name):
        raise AttributeError(f"module 'cupy' has no attribute {name!r}")
    raise NotModelled(f"cupy.{name}")


def offered(function: Any) -> Any:
    NAMES[function.__name__] = function
    return function
