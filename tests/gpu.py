"""Whether there is a GPU to test on, or `simulator` in its place."""

import pytest

from ordboost.cuda import gpu_members

try:
    has_gpu = bool(gpu_members())
except ValueError:
    has_gpu = False
gpu_only = pytest.mark.skipif(not has_gpu, reason="needs an NVIDIA GPU")
