"""Settings of the process that make commands quicker."""

import functools
import gc
import os

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@functools.cache
def collect_less_garbage() -> None:
    """Importing and tracing make millions of objects that live on, which Python would search again and again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def spin_briefly() -> None:
    """Call it before torch is imported. Its idle threads would spin for milliseconds, on cores that others need."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
