"""Tell a file's format by its suffix, or else by its first bytes."""

from ordboost.frames.columnar import FeatherFile, ParquetFile
from ordboost.frames.delimited import DelimitedFile
from ordboost.frames.stored import FileSource, reading
from ordboost.locations import Location

COLUMNAR_SUFFIXES: dict[str, type[ParquetFile | FeatherFile]] = {
    ".parquet": ParquetFile,
    ".pq": ParquetFile,
    ".feather": FeatherFile,
    ".arrow": FeatherFile,
}
_COLUMNAR_MAGIC: dict[bytes, type[ParquetFile | FeatherFile]] = {b"PAR1": ParquetFile, b"ARRO": FeatherFile}
_OTHER_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"Obj\x01")  # zip and xlsx, xls, Avro
_OTHER_SUFFIXES = (".json", ".jsonl", ".orc")


def open_file(file: Location, encoding: str) -> FileSource:
    suffix = file.suffix.lower()
    if suffix in (".parquet", ".pq"):  # the commonest part of a folder, for which this saves a request
        return ParquetFile(file)
    with reading(file), file.open() as stream:
        magic = stream.read(4)
    if suffix not in (".csv", ".tsv") and (reader := _COLUMNAR_MAGIC.get(magic) or COLUMNAR_SUFFIXES.get(suffix)):
        return reader(file)
    if magic in _OTHER_MAGIC or suffix in _OTHER_SUFFIXES:
        raise ValueError(f"Cannot read {file}: save it as parquet, Feather, CSV or TSV.")
    return DelimitedFile(file, encoding)
