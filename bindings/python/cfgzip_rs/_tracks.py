"""Finds the matcher for each row of one generation, by its tokens alone.

Nothing tells a logits processor that beams were reordered or that drafts were refused. But a row is
nearly always some earlier row, cut anywhere after its prompt, plus one token. Rows are the bytes of
their int64 ids, so that comparing long ones is a `memcmp`.
"""

from dataclasses import dataclass, replace

from cfgzip_rs._errors import MatchError
from cfgzip_rs._native import Matcher

ID_BYTES = 8


@dataclass(slots=True)
class _Track:
    """The tokens after a prompt. The matcher has accepted the first `accepted` bytes of them."""

    text: bytes
    accepted: int
    matcher: Matcher

    def copy(self) -> "_Track":
        return replace(self, matcher=self.matcher.copy())

    def is_refused(self) -> bool:
        return self.accepted < len(self.text) and not self.matcher.is_terminated()

    def move_to(self, text: bytes) -> None:
        """`text`, less its last token, is a prefix of this track's, or else that is empty."""
        shared = max(len(text) - ID_BYTES, 0)
        self.text = text
        if self.accepted > shared:
            try:
                self.matcher.rollback((self.accepted - shared) // ID_BYTES)
                self.accepted = shared
            except MatchError:  # Further back than the matcher remembers.
                self.matcher.reset()
                self.accepted = 0
        for token in memoryview(text)[self.accepted :].cast("q"):
            if self.matcher.is_terminated() or not self.matcher.accept(token):
                break
            self.accepted += ID_BYTES


class Tracks:
    """The state of each row of the last step, for prompts of `prompt_bytes`."""

    def __init__(self, start: Matcher, prompt_bytes: int) -> None:
        self.start = start
        self.prompt_bytes = prompt_bytes
        self._tracks: list[_Track] = []

    def follow(self, rows: list[bytes]) -> list[Matcher | None]:
        """The matcher of each row, or None for one that has left the grammar."""
        texts = [row[self.prompt_bytes :] for row in rows]
        # Until all have moved, a track may be out of step with its text.
        tracks, self._tracks = self._parents(texts), []
        for track, text in zip(tracks, texts, strict=True):
            track.move_to(text)
        self._tracks = tracks
        return [None if track.is_refused() else track.matcher for track in tracks]

    def _parents(self, texts: list[bytes]) -> list[_Track]:
        """A track of its own for each text to go on from."""
        parents = []
        taken = set()
        for index, text in enumerate(texts):
            prefix = memoryview(text)[:-ID_BYTES]
            nearest_first = self._tracks[index:] + self._tracks[:index]
            parent = next((it for it in nearest_first if it.text.startswith(prefix)), None)
            if parent is None:
                parent = _Track(b"", 0, self.start.copy())
            parents.append(parent.copy() if id(parent) in taken else parent)
            taken.add(id(parents[-1]))
        return parents
