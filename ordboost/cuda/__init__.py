"""Training on an NVIDIA GPU. Only this file can be imported where there is none."""

from ordboost.boosting.local import LocalMembers


def gpu_members() -> type[LocalMembers]:
    """The kind of members that grow on the GPU, or an error that says why none can."""
    try:
        import numba_cuda  # noqa: F401 - it takes the place of the frozen CUDA target that comes with Numba
        from numba import cuda
    except ImportError as error:
        raise ValueError(
            f"device='cuda' needs an NVIDIA GPU and numba-cuda ({error}). "
            "In the clone, run pip install '.[cuda]', or set device='cpu'."
        ) from error
    try:
        cuda.current_context()
    except Exception as error:  # the driver, its bindings and Numba each have their own kinds
        cause = " ".join(str(error).split())
        raise ValueError(f"device='cuda' found no NVIDIA GPU that it can use. Set device='cpu'. ({cause})") from error
    from ordboost.cuda.backend import GpuMembers

    return GpuMembers
