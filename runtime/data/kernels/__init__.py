"""Kernels that work on Arrow's buffers with NumPy, where Polars has none as fast.

Each has a plain twin that gives the same answers. NumPy takes as long to import as 20 MB take to
read, so callers ask `pays` first, and import these modules only then.
"""

import sys

_WORTH_THE_IMPORT = 3 << 19
_WORTH_THE_CALLS = 1 << 17


def pays(size: int) -> bool:
    """Whether to use them on a batch of this many bytes. A large batch is seldom the only one."""
    return size >= (_WORTH_THE_CALLS if "numpy" in sys.modules else _WORTH_THE_IMPORT)
