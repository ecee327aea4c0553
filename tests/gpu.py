"""Whether there is a GPU to test on, or Numba's simulator of one."""

import pytest

from ordboost.cuda import gpu_members

try:
    has_gpu = bool(gpu_members())
except ValueError:
    has_gpu = False
gpu_only = pytest.mark.skipif(not has_gpu, reason="needs an NVIDIA GPU")
