"""Compiles the kernels. All else about the package is in pyproject.toml.

With MRFLOW_CHECKED set, the kernels check their bounds and run under AddressSanitizer.
"""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

FOLDER = Path("runtime/data/kernels")
CHECKED = bool(os.environ.get("MRFLOW_CHECKED"))
SANITIZERS = ["-fsanitize=address,bounds", "-fno-sanitize-recover=all"] if CHECKED else []
# Arrow's buffers are read as several types. Fused multiply-adds would round differently on ARM.
FLAGS = ["-O1" if CHECKED else "-O3", "-fno-strict-aliasing", "-ffp-contract=off", *SANITIZERS]
FLAGS += ["-mpopcnt"] if platform.machine() == "x86_64" else []


def kernels() -> list[Extension]:
    extensions = [
        Extension(
            f"mrflow.runtime.data.kernels.{source.stem}",
            [str(source)],
            depends=[str(header) for header in FOLDER.glob("*.h")],
            include_dirs=[str(FOLDER)],
            extra_compile_args=[*FLAGS, "-g1", *os.environ.get("CFLAGS", "").split()],
            extra_link_args=SANITIZERS,
        )
        for source in sorted(FOLDER.glob("*.py"))
        if source.stem != "__init__"
    ]
    directives = {
        "language_level": 3,
        "boundscheck": CHECKED,
        "wraparound": False,
        "cdivision": True,
        "auto_pickle": False,
    }
    folder = "build/checked" if CHECKED else "build/generated"
    return cythonize(extensions, compiler_directives=directives, build_dir=folder, quiet=True)


if __name__ == "__main__":
    setup(ext_modules=kernels(), options={"build_ext": {"parallel": os.cpu_count()}})
