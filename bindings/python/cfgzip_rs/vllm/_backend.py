"""vLLM's backend and grammar interfaces, and the two hooks that select them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import SamplingParams
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import (
    StructuredOutputBackend,
    StructuredOutputGrammar,
    StructuredOutputOptions,
)
from vllm.v1.structured_output.request import get_structured_output_key

from cfgzip_rs import Artifact, Cache, CancelledError, GrammarError, Matcher, MatchError, Vocabulary
from cfgzip_rs._requests import Kind, compile_request, model_cache

_NAME = "cfgzip"
_KINDS: dict[str, Kind] = {
    "JSON": "json-schema",
    "REGEX": "regex",
    "GRAMMAR": "grammar",
    "STRUCTURAL_TAG": "structural-tag",
}
# The check of a request runs on the server's event loop.
_CHECK_SECONDS = 0.25
_checked = Cache(Vocabulary.load("bytes"), memory_bytes=32 << 20)


class Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    """One request's matcher. Tokens after a stop token are ignored, as vLLM expects."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._stop_ids = frozenset(matcher.stop_ids)

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        for count, token in enumerate(tokens):
            if self._matcher.is_terminated():
                break
            if not self._accept(token):
                self._matcher.rollback(count)
                return False
        return True

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        if self._matcher.is_terminated():
            return []
        try:
            valid = tokens[: self._matcher.validate(tokens)]
        except MatchError:
            return []
        ends = (count for count, token in enumerate(valid, 1) if token in self._stop_ids)
        return valid[: next(ends, len(valid))]

    def rollback(self, num_tokens: int) -> None:
        self._matcher.rollback(num_tokens)

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        try:
            self._matcher.fill_bitmask(bitmask, batch_index)
        except MatchError:
            # Raising would stop the engine. Whatever is sampled now fails this request alone.
            bitmask[batch_index] = -1

    def is_terminated(self) -> bool:
        return self._matcher.is_terminated()

    def reset(self) -> None:
        self._matcher.reset()

    def _accept(self, token: int) -> bool:
        try:
            return self._matcher.accept(token)
        except MatchError:
            return False


@dataclass
class Backend(StructuredOutputBackend):  # type: ignore[misc]
    def __post_init__(self) -> None:
        listed = self.vllm_config.model_config.try_get_generation_config().get("eos_token_id")
        stop_ids = [listed] if isinstance(listed, int) else listed or []
        self._cache = model_cache(self.tokenizer, self.vocab_size, stop_ids)
        self._compact = self.vllm_config.structured_outputs_config.disable_any_whitespace

    def compile_grammar(
        self,
        request_type: StructuredOutputOptions,
        grammar_spec: str,
        stop_token_ids: Iterable[int] | None = None,
    ) -> Grammar:
        artifact = _compile(self._cache, request_type, grammar_spec, self._compact)
        window = max(256, self.vllm_config.num_speculative_tokens + 1)
        return Grammar(artifact.matcher(stop_token_ids or None, rollback_window=window))

    def destroy(self) -> None:
        del self._cache


def install() -> None:
    StructuredOutputManager._get_backend = _get_backend
    SamplingParams._validate_structured_outputs = _validate_structured_outputs


def _compile(
    cache: Cache,
    request_type: StructuredOutputOptions,
    text: str,
    compact: bool,
    timeout: float | None = None,
) -> Artifact:
    if request_type.name == "CHOICE":
        return cache.compile(json.loads(text), timeout=timeout)
    if request_type.name == "JSON_OBJECT":
        return compile_request(cache, "json-schema", '{"type": "object"}', compact, timeout)
    if request_type.name not in _KINDS:
        raise GrammarError(f"cfgzip has no constraints of type {request_type.name}", "unsupported")
    return compile_request(cache, _KINDS[request_type.name], text, compact, timeout)


def _get_backend(self: Any, backend_name: str) -> Any:
    """Every request is ours, also one from a front end that names a built-in backend."""
    if _NAME not in self.backends:
        size = self.vllm_config.model_config.get_vocab_size()
        self.backends[_NAME] = Backend(self.vllm_config, self.tokenizer, size)
    return self.backends[_NAME]


def _validate_structured_outputs(
    self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any
) -> None:
    """Makes a bad constraint the client's error, before the request reaches the engine."""
    params = self.structured_outputs
    if structured_outputs_config is None or params is None:
        return
    if model_config.is_diffusion or tokenizer is None:
        raise VLLMValidationError(
            "structured outputs need a tokenizer, and a model that writes from left to right"
        )
    try:
        request_type, text = get_structured_output_key(params)
        compact = structured_outputs_config.disable_any_whitespace
        # A vocabulary of bytes finds the mistakes at a fraction of the cost.
        _compile(_checked, request_type, text, compact, _CHECK_SECONDS)
    except CancelledError:
        pass  # The engine's own compile decides.
    except (ValueError, TypeError, RecursionError) as error:
        # Only the engine knows the model's tokens, and what was compiled ahead of time.
        if not (isinstance(error, GrammarError) and error.kind in ("unknown-token", "limit")):
            raise VLLMValidationError(f"invalid structured output: {error}") from error
    params._backend = _NAME
