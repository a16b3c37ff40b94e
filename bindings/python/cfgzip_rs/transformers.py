"""A logits processor for transformers' `generate`."""

from collections.abc import Iterable, Sequence

import torch
import transformers

from cfgzip_rs._native import Artifact
from cfgzip_rs._tracks import Tracks
from cfgzip_rs.torch import mask_logits

__all__ = ["LogitsProcessor"]


class LogitsProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """Keeps every row that `generate` writes inside a grammar.

    `stop_ids` replace the artifact's, and should be the `eos_token_id` that `generate` is given.

    It can serve one `generate` call after another, but not two at once. Call `reset` between them:
    a prompt that is the last call's prompt, any part of its output and any one more token is
    otherwise taken for that call going on.
    """

    # There the rows are unrelated requests, and come without their histories.
    supports_continuous_batching = False

    def __init__(self, artifact: Artifact, stop_ids: Iterable[int] | int | None = None) -> None:
        start = artifact.matcher([stop_ids] if isinstance(stop_ids, int) else stop_ids)
        if not start.stop_ids:
            raise ValueError(f"{artifact.vocabulary_name} has no stop ids: give stop_ids")
        self._artifact = artifact
        self._stop_ids = start.stop_ids
        self._tracks = Tracks(start)

    def reset(self) -> None:
        """Makes the next call the start of a new text, whatever its prompt."""
        self._tracks.clear()

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.FloatTensor:
        if scores.shape[-1] < self._artifact.vocab_size:
            raise ValueError(
                f"the model has {scores.shape[-1]} logits, but the artifact was compiled for"
                f" {self._artifact.vocabulary_name} with {self._artifact.vocab_size}"
            )
        rows = input_ids.to("cpu", torch.int64).numpy()
        matchers = self._tracks.follow([row.tobytes() for row in rows])
        # `generate` may hand out the tensor that we are given as the raw logits.
        masked = scores.detach().clone(memory_format=torch.contiguous_format)
        mask_logits(masked, matchers)
        if dead := [row for row, matcher in enumerate(matchers) if matcher is None]:
            self._allow_only_stops(masked, dead)
        # An earlier processor, such as that of `min_new_tokens`, can forbid all that we allow.
        peaks = masked.amax(dim=-1).tolist()
        for row in (row for row, peak in enumerate(peaks) if peak == -torch.inf):
            mask_logits(masked[row].zero_(), [matchers[row]])
        return masked  # type: ignore[return-value]

    def _allow_only_stops(self, scores: torch.Tensor, rows: Sequence[int]) -> None:
        for row in rows:
            scores[row] = -torch.inf
            scores[row, self._stop_ids] = 0
