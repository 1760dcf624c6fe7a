"""Build each Cython module in ssmbc/_ext, against CPython's stable ABI where there is one."""

import os
import sys
import sysconfig
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # free-threaded CPython has no limited API
FLAGS = ["/std:c11"] if sys.platform == "win32" else ["-O3", "-fno-trapping-math", "-fno-math-errno", "-g0"]
SHARED_HEADERS = ["ssmbc/_ext/simd.h", "ssmbc/_ext/em/em_math.h", "ssmbc/_ext/em/em_switches.h"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "freethreading_compatible": True,  # no kernel keeps global state
}

extensions = [
    Extension(
        ".".join(Path(source).with_suffix("").parts),
        [source],
        depends=[*SHARED_HEADERS, *sorted(glob(f"{Path(source).parent}/*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
        include_dirs=["ssmbc/_ext", str(Path(source).parent)],
        extra_compile_args=FLAGS + os.environ.get("SSMBC_CFLAGS", "").split(),  # last, so that they overrule
    )
    for source in sorted(glob("ssmbc/_ext/*/*.pyx"))
]

setup(
    ext_modules=cythonize(extensions, build_dir="build", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": True}} | ({"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {}),
)
