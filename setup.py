"""Build each Cython module in ssmbc/_ext against CPython's stable ABI."""

import sys
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

FLAGS = ["/std:c11"] if sys.platform == "win32" else ["-O3", "-fno-trapping-math", "-fno-math-errno", "-g0"]
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}

extensions = [
    Extension(
        ".".join(Path(source).with_suffix("").parts),
        [source],
        depends=["ssmbc/_ext/simd.h", *sorted(glob(f"{Path(source).parent}/*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        include_dirs=["ssmbc/_ext", str(Path(source).parent)],
        extra_compile_args=FLAGS,
    )
    for source in sorted(glob("ssmbc/_ext/*/*.pyx"))
]

setup(
    ext_modules=cythonize(extensions, build_dir="build", compiler_directives=DIRECTIVES),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
