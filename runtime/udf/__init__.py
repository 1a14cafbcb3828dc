"""Python functions, aggregates, loaders and storers that the user wrote."""

import sys


def has_user_code() -> bool:
    """Whether this process has met any, found without the imports that it needs."""
    return f"{__name__}.code" in sys.modules
