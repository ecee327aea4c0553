"""Write files so that a failure never costs the user what was there before."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only once the block has succeeded."""
    target = Path(path).resolve()  # through a link, so that the link survives
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device, not a regular file.")
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {os.strerror(error.errno)}. It was left as it was.") from None
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwriting_inputs(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Raise ValueError if `output` is one of `inputs` under any name, or lies inside an input folder."""
    target = Path(output).resolve()
    for given in map(Path, inputs):
        if not given.exists():
            continue
        if any(folder.exists() and folder.samefile(given) for folder in target.parents):
            raise ValueError(f"The output {output} lies inside the input folder {given}. Write it somewhere else.")
        files = given.rglob("*") if given.is_dir() else [given]
        if target.exists() and any(file.exists() and file.samefile(target) for file in files):
            raise ValueError(f"The output {output} would overwrite the input {given}. Choose another name.")
