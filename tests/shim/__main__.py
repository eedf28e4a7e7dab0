"""python -m tests.shim MODULE [ARGUMENT ...]: runs a module on the stand-in, and prints the counts to stderr."""

import runpy
import sys

from . import counting, plugged_in

if len(sys.argv) < 2:
    sys.exit(__doc__)
del sys.argv[0]
try:
    with plugged_in(), counting() as counts:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
finally:
    print("On the stand-in:", ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())), file=sys.stderr)
