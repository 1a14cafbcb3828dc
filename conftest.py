"""Makes `@frozen` values refuse assignment, before any test imports mrflow."""

import os

os.environ["MRFLOW_FREEZE"] = "1"
