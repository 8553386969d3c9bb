"""Finds the input files, and reads files, pipes and standard input as chunks of UTF-8."""

import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from whypod.core.errors import InvalidInputError
from whypod.kube.yaml.chunks import ChunkFile, peek, to_utf8

CHUNK_SIZE = 1 << 18

_GZIP_MAGIC = b"\x1f\x8b"
_MANIFEST_SUFFIXES = (".json", ".yaml", ".yml")
# What `kubectl cluster-info dump` calls a pod's log.
_LOG_FILE = "logs.txt"


@dataclass(frozen=True, slots=True)
class InputFile:
    path: Path | None
    """The file's path, or None for standard input."""
    size: int | None = None
    """The size in bytes, or None for a pipe."""
    in_folder: bool = False

    def __str__(self) -> str:
        return "standard input" if self.path is None else str(self.path)

    @property
    def may_be_unrelated(self) -> bool:
        """Whether the file was only found in a folder, and its suffix is not that of a manifest."""
        return self.in_folder and not str(self).lower().removesuffix(".gz").endswith(_MANIFEST_SUFFIXES)

    def chunks(self, on_read: Callable[[int], None]) -> Iterator[bytes]:
        """Read the file, decompressed. `on_read` gets the counts of bytes on disk, which add up to `size`."""
        chunks = self._stored_chunks(on_read)
        for _ in range(2):  # Firehose can compress what CloudWatch has compressed already.
            head, chunks = peek(chunks, len(_GZIP_MAGIC))
            chunks = _gunzipped(chunks) if head == _GZIP_MAGIC else chunks
        return to_utf8(chunks)

    def _stored_chunks(self, on_read: Callable[[int], None]) -> Iterator[bytes]:
        try:
            with nullcontext(sys.stdin.buffer) if self.path is None else self.path.open("rb") as file:
                while chunk := file.read(CHUNK_SIZE):
                    on_read(len(chunk))
                    yield chunk
        except OSError as error:
            raise InvalidInputError(_cause(error)) from None


def find_sources(names: Sequence[str]) -> list[InputFile]:
    """Expand names into files. All are checked first, so that a typo is not reported after minutes of reading."""
    sources: list[InputFile] = []
    for name in dict.fromkeys(names):
        if not name:
            raise InvalidInputError("A file name is empty.")
        try:
            sources += [InputFile(None)] if name == "-" else _sources_at(Path(name))
        except OSError as error:
            raise InvalidInputError(f"{error.filename or name}: {_cause(error)}") from None
    return sources


def _sources_at(path: Path) -> list[InputFile]:
    if not path.is_dir():
        size = path.stat().st_size
        return [InputFile(path, size if path.is_file() else None)]
    return [InputFile(file, file.stat().st_size, in_folder=True) for file in sorted(_files_under(path))]


def _files_under(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(top, onerror=fail):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        files = (Path(folder, name) for name in names if not name.startswith(".") and name != _LOG_FILE)
        yield from (file for file in files if file.is_file())


def _cause(error: OSError) -> str:
    return (error.strerror or "it cannot be read").lower()


def _gunzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=ChunkFile(chunks), mode="rb") as file:  # type: ignore[call-overload]
            # Unlike `read`, this gives all that comes before a damaged part.
            while chunk := file.read1(CHUNK_SIZE):
                yield chunk
    except EOFError:
        raise InvalidInputError("the gzip data is cut off") from None
    except (gzip.BadGzipFile, zlib.error):
        raise InvalidInputError("the gzip data is damaged") from None
