"""Where a file or folder is: on this machine, or at an address such as s3://bucket/key."""

import os
import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath

import pyarrow as pa
from pyarrow import fs

type PathOrAddress = str | os.PathLike[str]

# A scheme has two letters or more, so that a Windows drive is not taken for one.
_ADDRESS = re.compile(r"(?P<scheme>[a-z][a-z\d+]+)://(?P<host>[^/?]*)(?P<key>[^?]*)(?P<options>.*)", re.I | re.S)
_PASSWORD = re.compile(r"[^@]*:[^@]*@")
_HADOOP_SCHEMES = {"s3a": "s3", "s3n": "s3"}
_SETTINGS = ("AWS_", "AZURE_", "GOOGLE_")  # the environment variables that say where and who
_LOCAL = fs.LocalFileSystem()


@dataclass(frozen=True)
class Location:
    """`kind`, `size` and `modified` are those of the moment when it was `examined` or listed."""

    name: str  # for messages, so without a password or options
    store: str = field(repr=False)  # the address of the bucket with all its options, or "" for this machine
    path: str  # absolute, so that a process in another directory finds it too
    kind: fs.FileType = fs.FileType.Unknown
    size: int = 0
    modified: int = 0  # tells Dask a file from an earlier one of the same name

    def __str__(self) -> str:
        return self.name

    def __fspath__(self) -> str:
        return self.name

    def __truediv__(self, relative: str) -> Location:
        name, path = (f"{folder.rstrip('/')}/{relative}" for folder in (self.name, self.path))
        return Location(name, self.store, path)

    @property
    def parent(self) -> Location:
        path = self.path.rpartition("/")[0]
        name = path if self.is_local else self.name.rstrip("/").rpartition("/")[0]
        return Location(name, self.store, path)

    @property
    def is_local(self) -> bool:
        return not self.store

    @property
    def has_options(self) -> bool:
        """Tell whether the address said more than `name` does."""
        return not f"{self.name}/".startswith(self.store)

    @property
    def filesystem(self) -> fs.FileSystem:
        return _connected(self.store)[0] if self.store else _LOCAL

    @property
    def is_folder(self) -> bool:
        return self.kind == fs.FileType.Directory

    @property
    def is_file(self) -> bool:
        return self.kind == fs.FileType.File

    @property
    def base_name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix

    def beside(self, base_name: str) -> Location:
        """Another file in the same folder."""
        name = self.name.removesuffix(self.base_name) + base_name
        return replace(self.parent / base_name, name=name)

    def examined(self) -> Location:
        return self._described(self.filesystem.get_file_info(self.path))

    def exists(self) -> bool:
        return self.examined().kind != fs.FileType.NotFound

    def _described(self, info: fs.FileInfo) -> Location:
        return replace(self, kind=info.type, size=info.size or 0, modified=info.mtime_ns or 0)

    def files(self) -> dict[str, Location]:
        """The files at any depth under this folder, by their paths from it."""
        if self.is_local:  # Arrow's own listing follows links to folders, and so would list some files twice
            found = self.filesystem.get_file_info([path.as_posix() for path in Path(self.path).rglob("*")])
        else:
            found = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True))
        by_path = {info.path.removeprefix(self.path).lstrip("/"): info for info in found if info.is_file}
        return {relative: (self / relative)._described(info) for relative, info in by_path.items()}

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)


def is_address(path: PathOrAddress) -> bool:
    return _ADDRESS.fullmatch(str(path)) is not None


def locate(path: PathOrAddress) -> Location:
    """The key in an address is taken as it is written. Options for Arrow's file system may follow a question mark."""
    if isinstance(path, Location):
        return path
    if (address := _ADDRESS.fullmatch(str(path))) is None:
        return Location(os.fspath(path), "", Path(path).expanduser().absolute().as_posix())
    scheme, host, key, options = address.groups()
    scheme = _HADOOP_SCHEMES.get(scheme.lower(), scheme.lower())
    if scheme == "file":
        return locate(fs.FileSystem.from_uri(str(path))[1])
    name, store = f"{scheme}://{_PASSWORD.sub('', host)}{key}", f"{scheme}://{host}/{options}"
    try:
        root = _connected(store)[1]
    except (pa.ArrowException, OSError, ImportError) as error:
        raise ValueError(f"Cannot reach {name}: {str(error).replace(store, name)}") from None
    return Location(name, store, posixpath.join(root, key.lstrip("/")).rstrip("/"))


def _connected(store: str) -> tuple[fs.FileSystem, str]:
    """Return the file system, and the store's own path in it."""
    settings = tuple(os.environ[name] for name in os.environ if name.startswith(_SETTINGS))
    return _connection(store, os.getpid(), settings)


@cache
def _connection(store: str, process: int, settings: tuple[str, ...]) -> tuple[fs.FileSystem, str]:
    """Each costs a search for credentials, so they are shared: but not with a forked child, or across settings."""
    return fs.FileSystem.from_uri(store)
