"""The folder of a cache. An entry appears whole or not at all, so processes need no lock."""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

from cfgzip_rs._compile import Limits
from cfgzip_rs._native import Artifact

_ENTRY = re.compile(r"[0-9a-f]{64}\.cfgz")
# What `Artifact.save` leaves behind if its process is killed just before the rename.
_UNFINISHED = re.compile(r"\.cfgzip-\w+\.tmp")
_ABANDONED_SECONDS = 600


class Folder:
    """Artifacts by key. Files with other names are neither counted nor touched.

    The folder is made by the first save, so one that cannot be made is like one that is read-only.
    """

    def __init__(self, path: str | os.PathLike[str], max_bytes: int) -> None:
        self._path = Path(path).expanduser().absolute()
        self._max_bytes = max_bytes
        self._unchecked_room = 0
        self.forget_threads()

    def forget_threads(self) -> None:
        self._lock = threading.Lock()

    def load(self, key: str, limits: Limits | None) -> Artifact:
        path = self._path / f"{key}.cfgz"
        artifact = Artifact.load(path, limits=limits)
        with suppress(OSError):  # The folder may be read-only.
            os.utime(path)
        return artifact

    def save(self, key: str, artifact: Artifact) -> None:
        path = self._path / f"{key}.cfgz"
        self._path.mkdir(parents=True, exist_ok=True)
        artifact.save(path)
        with self._lock:
            with suppress(FileNotFoundError):
                self._unchecked_room -= path.stat().st_size
            if self._unchecked_room < 0:
                # Listing a large folder costs more than a compile. So it is done again only
                # after a share has been written, which is also how far others can overfill it.
                share = self._max_bytes // 32
                self._trim(self._max_bytes - share)
                self._unchecked_room = share

    def _trim(self, max_bytes: int) -> None:
        entries = []
        for path in self._path.iterdir():
            with suppress(FileNotFoundError):  # Others trim too.
                if _ENTRY.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, status.st_size, path))
                elif _UNFINISHED.fullmatch(path.name):
                    if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                        path.unlink()
        for _, size, path in sorted(entries, reverse=True):
            max_bytes -= size
            if max_bytes < 0:
                path.unlink(missing_ok=True)
