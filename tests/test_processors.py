"""The kernels on vector units other than this machine's."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features

AVX2 = "+64bit,+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+fma,+bmi,+bmi2"
RUN_TWINS = """
import sys, pytest
from ordboost.kernels.evaluator import sum_trees
from ordboost.kernels.steps import perform
status = pytest.main([*sys.argv[1:], "-q", "-p", "no:cacheprovider"])
code = "".join(text for kernel in (perform, sum_trees) for text in kernel.inspect_asm().values())
print("registers:", *(name for name in ("xmm", "ymm", "zmm") if "%" + name in code))
sys.exit(status)
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86")
@pytest.mark.parametrize(
    ("name", "features", "registers"),
    [("haswell", AVX2, "xmm ymm"), ("x86-64", "+64bit,+sse2", "xmm")],
    ids=["avx2", "sse2"],
)
def test_kernels_match_their_twins_on_narrower_vectors(name, features, registers, tmp_path):
    """SSE2 has Arm's vector width, and no byte shuffle."""
    if "+avx2" in features and "+avx512f" not in get_host_cpu_features():
        pytest.skip("without AVX-512, the other tests already run on AVX2 if this processor has it")
    settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [str(Path(__file__).with_name(f"test_{own}.py")) for own in ("kernels", "evaluator")]
    command = [sys.executable, "-c", RUN_TWINS, *files]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-1] == f"registers: {registers}"
