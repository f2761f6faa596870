"""lineval in Inspect AI: a solver that runs a spec, and a compaction strategy."""

from ._compaction import CompactionDistance
from ._solver import run_spec

__all__ = ["CompactionDistance", "run_spec"]
