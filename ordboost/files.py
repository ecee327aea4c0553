"""Write files so that a failure never costs the user what was there before."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from ordboost.locations import Location, PathOrAddress, locate

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def atomic_write(path: PathOrAddress) -> AbstractContextManager[BinaryIO]:
    """Give a binary file that takes the place of `path` only once the block has succeeded."""
    location = locate(path)
    return _replacing(location) if location.is_local else _uploading(location)


@contextmanager
def _replacing(location: Location) -> Iterator[BinaryIO]:
    target = Path(location.path).resolve()  # through a link, so that the link survives
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {location}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {location}: it is a folder or a device, not a regular file.")
    draft = target.with_name(_draft_name(target.name))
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
        message = f"Cannot write {location}: {os.strerror(error.errno)}. It was left as it was."
        raise OSError(error.errno, message) from None
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _uploading(target: Location) -> Iterator[BinaryIO]:
    """Arrow cannot call an upload off: closing the stream publishes it. So the file is finished here first."""
    with tempfile.TemporaryDirectory(prefix="ordboost-") as folder:
        finished = Path(folder, "output")
        with finished.open("wb") as file:
            yield file
        try:
            with pa.memory_map(str(finished)) as content:
                _publish(content.read_buffer(), target)
        except OSError as error:
            raise OSError(f"Cannot write {target}, which was left as it was: {error}") from None


def _publish(content: pa.Buffer, target: Location) -> None:
    if target.filesystem.type_name == "s3":  # it shows an object only when complete, and cannot copy one over 5 GB
        _put(content, target)
        return
    with _remote_draft(content, target) as draft:  # other stores may empty a file as soon as it is opened
        target.filesystem.copy_file(draft.path, target.path)


def _put(content: pa.Buffer | bytes, target: Location) -> None:
    with target.filesystem.open_output_stream(target.path, compression=None) as stream:
        stream.write(content)  # in one call, which neither Ctrl-C nor SIGTERM can cut in two


@contextmanager
def _remote_draft(content: pa.Buffer | bytes, target: Location) -> Iterator[Location]:
    draft = target.beside(_draft_name(target.base_name))
    try:
        _put(content, draft)
        yield draft
    finally:
        with suppress(OSError):  # one may have the right to write and not to delete
            draft.filesystem.delete_file(draft.path)


def _draft_name(name: str) -> str:
    return f".{name[:40]}.{secrets.token_hex(6)}.tmp"


class _Rehearsal(Exception):
    pass


def check_writable(path: PathOrAddress) -> None:
    """Raise ValueError unless a draft can be written beside `path`."""
    target = locate(path)
    if target.is_local and target.exists() and not os.access(target.path, os.W_OK):
        raise ValueError(f"Cannot write {target}: it is read-only.")
    try:
        if target.examined().is_folder:
            raise ValueError(f"Cannot write {target}: it is a folder.")
        with suppress(_Rehearsal), _replacing(target) if target.is_local else _remote_draft(b"", target):
            raise _Rehearsal
    except OSError as error:
        raise ValueError(f"Cannot write {target}: {error.strerror or error}.") from error


def refuse_overwriting_inputs(output: PathOrAddress, inputs: Iterable[PathOrAddress]) -> None:
    """Raise ValueError if `output` is one of `inputs` under any name, or lies inside an input folder."""
    target = locate(output)
    for given in map(locate, inputs):
        if given.filesystem.type_name != target.filesystem.type_name:
            continue
        is_inside, is_same = (_local_overlap if target.is_local else _remote_overlap)(target, given)
        if is_inside:
            raise ValueError(f"The output {target} lies inside the input folder {given}. Write it somewhere else.")
        if is_same:
            raise ValueError(f"The output {target} would overwrite the input {given}. Choose another name.")


def _remote_overlap(output: Location, given: Location) -> tuple[bool, bool]:
    return output.path.startswith(f"{given.path}/"), output.path == given.path


def _local_overlap(output: Location, given: Location) -> tuple[bool, bool]:
    target, source = Path(output.path).resolve(), Path(given.path)
    if not source.exists():
        return False, False
    files = source.rglob("*") if source.is_dir() else [source]
    return (
        any(folder.exists() and folder.samefile(source) for folder in target.parents),
        target.exists() and any(file.exists() and file.samefile(target) for file in files),
    )
