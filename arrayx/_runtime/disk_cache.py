"""Compiled code on disk, so that a new process need not compile it again."""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from arrayx._config import system

_MAX_BYTES = 512 << 20
_DIGEST = hashlib.sha256().digest_size
_NAME = re.compile("[0-9a-f]{64}")


@cache
def _directory() -> Path | None:
    """The cache's folder, or None if it cannot be had or another user could plant code in it."""
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        path = Path(os.environ.get("ARRAYX_CACHE_DIR") or base / "arrayx").expanduser().absolute() / "programs"
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = path.stat()
    except (OSError, RuntimeError):
        return None
    return path if system.is_private(status) else None


@cache
def version_of(*patterns: str) -> str:
    """For a key. It changes with the files of the package that generate the entry."""
    package = Path(__file__).parent.parent
    files = sorted([path for pattern in patterns for path in package.glob(pattern)])
    return hashlib.sha256(b"".join([path.read_bytes() for path in files])).hexdigest()


def _name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def load(key: str) -> bytes | None:
    """The bytes saved under `key`, if they are there and whole."""
    return None if (directory := _directory()) is None else _payload_of(directory / _name(key))


def _payload_of(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    payload = stored[_DIGEST:]
    return payload if hashlib.sha256(payload).digest() == stored[:_DIGEST] else None


def save(key: str, payload: bytes) -> None:
    """Keep `payload` if the disk allows. A cache that cannot be written only costs time."""
    if (directory := _directory()) is None:
        return
    name = _name(key)
    staged = directory / os.urandom(_DIGEST).hex()  # named as an entry, so that it is trimmed if it is left behind
    with suppress(OSError):
        try:
            staged.write_bytes(hashlib.sha256(payload).digest() + payload)
            staged.replace(directory / name)
        finally:
            staged.unlink(missing_ok=True)
        if name.endswith("00"):  # listing the folder is slow, so only one save in 256 does
            _trim(directory)


def _trim(directory: Path) -> None:
    """Delete the oldest entries beyond the size limit. The folder may hold the user's files too, under any name."""
    total = 0
    files = [(path.stat(), path) for path in directory.iterdir() if _NAME.fullmatch(path.name) and path.is_file()]
    for status, path in sorted(files, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > _MAX_BYTES and status.st_size <= _MAX_BYTES and _payload_of(path) is not None:
            path.unlink(missing_ok=True)
