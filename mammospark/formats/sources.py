"""Where images come from: paths, URIs and the members of zip archives, each named by one text."""

from __future__ import annotations

import base64
import io
import os
import re
import stat
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO, cast
from urllib.parse import unquote, urlsplit

from pyarrow import fs

from mammospark.records import InputError, WrongCall

_URI = re.compile(r"(\w{2,})://([^/]*)/?(.*)", re.DOTALL)
_ARCHIVE = re.compile(r"\.zip(?=/)", re.IGNORECASE)
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
UNREADABLE = "unreadable"
_BUFFER = 1 << 20
"""A DICOM header is read a few bytes at a time, and each read of an object store is a request."""


@dataclass(frozen=True, slots=True)
class Entry:
    source: str
    stamp: str | None
    """What tells a changed file without opening it. None for a folder."""
    size: int = 0


def absolute(source: str | Path) -> str:
    """The one name of what a user typed. Links stay as they are named.

    >>> absolute("file:///scans/a%20b/../c/"), absolute("s3a://scans/2024/")
    ('/scans/c', 's3://scans/2024')
    """
    text = str(source)
    if text.lower().startswith("file:"):
        text = unquote(urlsplit(text).path)
    elif uri := _URI.fullmatch(text):
        if uri[1].lower() not in ("s3", "s3a"):
            raise WrongCall(f"{source}: a source is a path, a file:// URI or an s3:// URI")
        return f"s3://{uri[2]}/{uri[3]}".rstrip("/")
    return os.path.abspath(text)  # noqa: PTH100


def is_remote(source: str) -> bool:
    return not source.startswith("/") and _URI.fullmatch(source) is not None


def _remote(source: str) -> tuple[fs.FileSystem, str]:
    scheme, _, path = absolute(source).partition("://")
    return _bucket(f"{scheme}://{path.partition('/')[0]}"), path


@cache
def _bucket(uri: str) -> fs.FileSystem:
    """Credentials, the region and the server come from AWS's own variables and files."""
    server = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    # Left to itself, pyarrow asks Amazon for the bucket's region, and so tells it the name of a hospital's own bucket.
    return fs.S3FileSystem(endpoint_override=server) if server else fs.FileSystem.from_uri(uri)[0]


def wanted(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER


def look_up(source: str) -> Entry | None:
    """None if there is no such file or folder."""
    try:
        if (found := _plain(source)) is not None or (member := _in_archive(source)) is None:
            return found
        return _member(source, _opened(member[0]).getinfo(member[1]))
    except KeyError:
        return None
    except (OSError, InputError):
        return Entry(source, UNREADABLE)  # reading it will fail too, and give the cause


def _plain(source: str) -> Entry | None:
    if is_remote(source):
        system, path = _remote(source)
        return _remote_entry(system.get_file_info(path))
    try:
        return _local_entry(source, os.stat(source))  # noqa: PTH116 (pathlib takes twice as long)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def _local_entry(source: str, status: os.stat_result) -> Entry | None:
    if stat.S_ISREG(status.st_mode):
        return Entry(source, f"{status.st_size} {status.st_mtime_ns}", status.st_size)
    return Entry(source, None) if stat.S_ISDIR(status.st_mode) else None  # opening a pipe would wait for ever


def _remote_entry(info: fs.FileInfo) -> Entry | None:
    if info.is_file:
        return Entry(f"s3://{info.path}", f"{info.size} {info.mtime_ns}", info.size)
    return Entry(f"s3://{info.path}", None) if info.type == fs.FileType.Directory else None


def children(folder: str) -> Iterator[Entry]:
    """What lies directly in a folder, less hidden files. None of it is opened."""
    if is_remote(folder):
        system, path = _remote(folder)
        found = (_remote_entry(info) for info in system.get_file_info(fs.FileSelector(path)) if wanted(info.base_name))
        yield from filter(None, found)
        return
    with os.scandir(folder) as listing:
        for child in (child for child in listing if wanted(child.name)):
            try:
                entry = _local_entry(child.path, child.stat())
            except OSError:
                # A link to nothing is tried like any file, and so ends in the rejects. One that has just gone is not.
                entry = Entry(child.path, UNREADABLE) if os.path.lexists(child.path) else None
            if entry is not None:
                yield entry


def is_archive(source: str) -> bool:
    return source.lower().endswith(".zip")


def members(archive: str) -> list[Entry]:
    """Each is named as if the archive were a folder."""
    infos = {info.filename: info for info in _opened(archive).infolist() if not info.is_dir()}
    shown = (name for name in infos if all(part == "." or wanted(part) for part in name.split("/")))
    return [_member(f"{archive}/{name}", infos[name]) for name in shown]


def _member(source: str, info: zipfile.ZipInfo) -> Entry:
    return Entry(source, f"{info.file_size} crc {info.CRC:08x}", info.file_size)


def _in_archive(source: str) -> tuple[str, str] | None:
    for suffix in _ARCHIVE.finditer(source):
        found = _plain(source[: suffix.end()])
        if found is not None and found.stamp is not None:
            return found.source, source[suffix.end() + 1 :]
    return None


def _opened(archive: str) -> zipfile.ZipFile:
    return _directory(archive, _plain(archive))


@lru_cache(4)
def _directory(archive: str, state: Entry | None) -> zipfile.ZipFile:
    """Kept open while the file is unchanged: its directory grows with its members, and all of them need it."""
    try:
        return zipfile.ZipFile(_open_plain(archive))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise InputError("the zip archive is truncated or damaged: copy it again") from None


def open_source(source: str) -> BinaryIO:
    """A seekable file. A mask may also be given in place, as a `data:` URI."""
    if source.startswith("data:"):
        return io.BytesIO(base64.b64decode(source.partition(",")[2]))
    if (member := _in_archive(source)) is None:
        return _open_plain(source)
    try:
        return cast(BinaryIO, _opened(member[0]).open(member[1]))
    except KeyError:
        raise FileNotFoundError(f"the zip archive has no member {member[1]}") from None
    except NotImplementedError:
        raise InputError("its zip archive uses a compression that is not read, such as Deflate64: unpack it") from None
    except RuntimeError:
        raise InputError("its zip archive has a password: unpack it") from None
    except zipfile.BadZipFile:
        raise InputError("its zip archive is damaged: copy it again") from None


def _open_plain(source: str) -> BinaryIO:
    if not is_remote(source):
        return Path(source).open("rb")
    system, path = _remote(source)
    return cast(BinaryIO, io.BufferedReader(system.open_input_file(path), _BUFFER))
