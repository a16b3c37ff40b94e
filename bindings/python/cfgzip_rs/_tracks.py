"""Finds the matcher for each row of `generate`, by its tokens alone.

Nothing tells a logits processor that beams were reordered, that drafts were refused or that a new
call has begun. But within one call a row is always some earlier row, cut anywhere after its prompt,
plus one token. Rows are the bytes of their int64 ids, so that comparing long ones is a `memcmp`.
"""

import sys
from dataclasses import dataclass, replace

from cfgzip_rs._errors import MatchError
from cfgzip_rs._native import Matcher

_ID_BYTES = 8


@dataclass(slots=True)
class _Track:
    row: bytes
    # Lengths in bytes: of the prompt, and of that with the tokens that the matcher has accepted.
    prompt: int
    accepted: int
    matcher: Matcher
    # The track that this one left, and to which a rewind can return.
    outer: "_Track | None" = None

    def copy(self) -> "_Track":
        return replace(self, matcher=self.matcher.copy())

    def is_refused(self) -> bool:
        return self.accepted < len(self.row) and not self.matcher.is_terminated()

    def move_to(self, row: bytes) -> None:
        """`row`, less its last token, is a prefix of this track's."""
        shared = len(row) - _ID_BYTES
        self.row = row
        if self.accepted > shared:
            try:
                self.matcher.rollback((self.accepted - shared) // _ID_BYTES)
            except MatchError:  # Further back than the matcher remembers.
                self.matcher.reset()
                for token in memoryview(row)[self.prompt : shared].cast("q"):
                    self.matcher.accept(token)
            self.accepted = shared
        if self.accepted == shared and not self.matcher.is_terminated():
            if self.matcher.accept(int.from_bytes(row[shared:], sys.byteorder, signed=True)):
                self.accepted = len(row)


class Tracks:
    """The state of each row of the last step."""

    def __init__(self, start: Matcher) -> None:
        self._start = start
        self._tracks: list[_Track] = []

    def clear(self) -> None:
        self._tracks = []

    def follow(self, rows: list[bytes]) -> list[Matcher | None]:
        """The matcher of each row, or None for one that has left the grammar."""
        tracks, self._tracks = self._parents(rows), []
        for track, row in zip(tracks, rows, strict=False):
            track.move_to(row)
        if len(tracks) == 1 and (tracks[0].is_refused() or tracks[0].matcher.is_terminated()):
            # `generate` never goes on with one finished row. This is a new prompt, or else a
            # draft whose scores will be thrown away.
            tracks = [self._begin(rows[0], outer=tracks[0])]
        elif all(track.is_refused() for track in tracks):
            tracks = [self._begin(row) for row in rows]
        self._tracks = tracks
        return [None if track.is_refused() else track.matcher for track in tracks]

    def _begin(self, prompt: bytes, outer: _Track | None = None) -> _Track:
        return _Track(prompt, len(prompt), len(prompt), self._start.copy(), outer)

    def _parents(self, rows: list[bytes]) -> list[_Track]:
        """A track of its own for each row to go on from, or none if any row is new."""
        parents = []
        taken = set()
        for index, row in enumerate(rows):
            parent = self._parent(memoryview(row)[:-_ID_BYTES], index)
            if parent is None:
                return []
            parents.append(parent.copy() if id(parent) in taken else parent)
            taken.add(id(parent))
        return parents

    def _parent(self, prefix: memoryview, index: int) -> _Track | None:
        track: _Track | None
        for track in self._tracks[index:] + self._tracks[:index]:
            while track is not None and track.prompt > len(prefix):
                track = track.outer
            if track is not None and track.row.startswith(prefix):
                return track
        return None
