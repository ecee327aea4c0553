"""Refuse work that cannot fit in memory, before the system kills the process for trying."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

_TRIFLE = 32 << 20  # not worth the look
# Each version of control groups: where it is mounted, its limit, its usage, and the prefix of its totals.
_GROUP_FILES = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class NotEnoughMemory(MemoryError, ValueError):
    """Raised before anything large is allocated, so the process is still sound."""


def require_memory(n_bytes: float, work: str, advice: str) -> None:
    if n_bytes > _TRIFLE and n_bytes > (free := free_memory()):
        raise NotEnoughMemory(f"{work} needs about {size(n_bytes)} of memory, and {size(free)} is free. {advice}")


def size(n_bytes: float) -> str:
    return f"{n_bytes / 2**30:,.1f} GiB" if n_bytes >= 2**30 else f"{n_bytes / 2**20:,.0f} MiB"


def free_memory() -> int:
    """What the machine, the container and `ulimit -v` all leave to this process."""
    import psutil

    room = [psutil.virtual_memory().available + psutil.swap_memory().free]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
        with contextlib.suppress(OSError):  # a sandbox may hide its control groups
            room += room_in_control_groups(Path("/"))
    return max(0, min(room))


def room_in_control_groups(root: Path) -> Iterator[int]:
    """For this process's group and each above it: the limit, less the usage that is not just cached files."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers not in _GROUP_FILES:
            continue
        mount, limit_file, usage_file, prefix = _GROUP_FILES[controllers]
        own = Path(path.lstrip("/"))
        for group in (root / mount / folder for folder in (own, *own.parents)):
            if (group / limit_file).exists() and (limit := (group / limit_file).read_text().strip()) != "max":
                stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                cached = sum(int(stats.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
                yield int(limit) - int((group / usage_file).read_text()) + cached
