"""Tests the function on standard input, in the run's workspace, and exits 0 if it passes."""

import sys
import traceback
from pathlib import Path

Path("solution.py").write_text(sys.stdin.read(), encoding="utf-8")
names: dict[str, object] = {"__name__": "solution"}
try:
    # The prompt has the imports and helpers that a reply may leave out.
    for file in ("prompt.py", "solution.py", "test.py"):
        exec(compile(Path(file).read_text(encoding="utf-8"), file, "exec"), names)
except BaseException as error:  # A solution that calls exit(0) has not passed.
    traceback.print_exception(error, limit=-1)
    sys.exit(1)
print("All tests passed.")
