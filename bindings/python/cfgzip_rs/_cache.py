"""Artifacts by content, in memory and in a folder."""

import hashlib
import json
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Unpack
from weakref import WeakSet

from cfgzip_rs._compile import (
    Format,
    GrammarOptions,
    InMemory,
    Limits,
    issue_warnings,
    read_grammar,
)
from cfgzip_rs._errors import ArtifactError, CancelledError
from cfgzip_rs._folder import Folder
from cfgzip_rs._native import BUILD, Artifact, Grammar, Vocabulary, compile_grammar
from cfgzip_rs._recent import Recent

_logger = logging.getLogger("cfgzip_rs")
_POLL_SECONDS = 0.01
_caches: "WeakSet[Cache]" = WeakSet()


class Cache:
    """Compiles each grammar once for a vocabulary. Threads can share it.

    Any number of processes, with any vocabularies, can share a `folder`. In it and in memory,
    the artifacts that were used longest ago make room for new ones.
    """

    __module__ = "cfgzip_rs"

    def __init__(
        self,
        vocabulary: Vocabulary,
        folder: str | os.PathLike[str] | None = None,
        *,
        memory_bytes: int = 256 << 20,
        folder_bytes: int = 1 << 30,
    ) -> None:
        if memory_bytes < 0 or folder_bytes < 0:
            raise ValueError("the size of a cache cannot be negative")
        self._vocabulary = vocabulary
        # Any change to the compiler can change a mask, whether or not it is released.
        self._scope = BUILD.encode() + vocabulary._identity()
        self._folder = None if folder is None else Folder(folder, folder_bytes)
        self._recent: Recent[str, Artifact] = Recent(memory_bytes)
        self._forget_threads()
        _caches.add(self)

    def compile(
        self,
        grammar: InMemory,
        format: Format | None = None,
        *,
        limits: Limits | None = None,
        timeout: float | None = None,
        cancel: threading.Event | None = None,
        **options: Unpack[GrammarOptions],
    ) -> Artifact:
        """Like `cfgzip_rs.compile`, unless the artifact is here already."""
        if isinstance(grammar, os.PathLike):
            raise TypeError("give the grammar's text: a file can refer to others, which can change")
        read = read_grammar(grammar, format, options, limits)
        artifact, is_new = self._obtain(read, limits, timeout, cancel)
        if is_new:
            issue_warnings(artifact)
        return artifact

    def add(self, artifact: Artifact) -> None:
        """Stores an artifact that was compiled ahead of time, so that `compile` finds it.

        Raises `ArtifactError` if it was made for another vocabulary.
        """
        self._check_vocabulary(artifact)
        self._store(self._key(artifact.grammar, artifact._options()), artifact)

    def _obtain(
        self,
        read: Grammar,
        limits: Limits | None,
        timeout: float | None,
        cancel: threading.Event | None,
    ) -> tuple[Artifact, bool]:
        """The artifact, and whether this call compiled it."""
        key = self._key(read.text, read.options)
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._claim(key, deadline, cancel):
            if artifact := self._find(key, limits):
                return artifact._with_limits(limits), False
            left = None if deadline is None else deadline - time.monotonic()
            artifact = compile_grammar(read, self._vocabulary, limits, left, cancel)
            try:
                self._store(key, artifact)
            except OSError as error:
                _logger.warning("an artifact is cached in memory only: %s", error)
            return artifact, True

    def _forget_threads(self) -> None:
        self._claimed: set[str] = set()
        self._changed = threading.Condition()
        if self._folder is not None:
            self._folder.forget_threads()

    def _check_vocabulary(self, artifact: Artifact) -> None:
        ours = self._vocabulary
        artifact.check_vocabulary(ours)
        if (artifact.vocab_size, artifact.stop_ids) != (ours.size, ours.stop_ids):
            raise ArtifactError(
                f"the artifact was compiled for {artifact.vocabulary_name} with"
                f" {artifact.vocab_size} logits and the stop ids {artifact.stop_ids}, but"
                f" {ours.name} has {ours.size} and {ours.stop_ids}"
            )

    def _key(self, text: str, options: str) -> str:
        format = json.loads(options)["format"]
        if format in ("json-schema", "structural-tag"):
            text = _without_layout(text)
        return hashlib.sha256(self._scope + options.encode() + text.encode()).hexdigest()

    @contextmanager
    def _claim(
        self, key: str, deadline: float | None, cancel: threading.Event | None
    ) -> Iterator[None]:
        """Lets one thread at a time work on `key`, so that the others find its result."""
        with self._changed:
            while key in self._claimed:
                if cancel is not None and cancel.is_set():
                    raise CancelledError("the compile was cancelled")
                if deadline is not None and time.monotonic() >= deadline:
                    raise CancelledError("the compile ran past its deadline")
                self._changed.wait(_POLL_SECONDS)
            self._claimed.add(key)
        try:
            yield
        finally:
            with self._changed:
                self._claimed.remove(key)
                self._changed.notify_all()

    def _find(self, key: str, limits: Limits | None) -> Artifact | None:
        with self._changed:
            if artifact := self._recent.get(key):
                return artifact
        if self._folder is None:
            return None
        try:
            artifact = self._folder.load(key, limits)
            self._check_vocabulary(artifact)
            if self._key(artifact.grammar, artifact._options()) != key:
                raise ArtifactError("it holds another grammar")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ArtifactError, OSError) as error:
            _logger.warning("the cache entry %s is rebuilt: %s", key, error)
            return None
        self._remember(key, artifact)
        return artifact

    def _store(self, key: str, artifact: Artifact) -> None:
        self._remember(key, artifact)
        if self._folder is not None:
            self._folder.save(key, artifact)

    def _remember(self, key: str, artifact: Artifact) -> None:
        with self._changed:
            self._recent.put(key, artifact, artifact._size())


def _after_fork() -> None:
    """A child has none of the threads that held claims or locks in its parent."""
    for cache in _caches:
        cache._forget_threads()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_after_fork)


def _without_layout(text: str) -> str:
    """The same for JSON texts that differ only in whitespace and escapes.

    Engines serialise a request's schema again, so it never has the layout of its file. The order
    of keys and the spelling of numbers can matter, and are kept.
    """
    try:
        value = json.loads(
            text,
            object_pairs_hook=tuple,
            parse_int=str.encode,
            parse_float=str.encode,
            parse_constant=str.encode,
        )
        return f"value {value!a}"
    except (ValueError, RecursionError):
        return f"text {text}"
