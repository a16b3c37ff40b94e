"""SGLang's backend and grammar interfaces."""

from typing import Any

import torch
from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_serving

from cfgzip_rs import Artifact, Cache, GrammarError, MatchError
from cfgzip_rs._requests import Kind, compile_request, model_cache


class _Bitmasks:
    """Our bitmasks are the usual ones, for which SGLang has kernels on each of its devices."""

    allocate_vocab_mask = staticmethod(XGrammarGrammarBackend.allocate_vocab_mask)
    move_vocab_mask = staticmethod(XGrammarGrammarBackend.move_vocab_mask)
    apply_vocab_mask = staticmethod(XGrammarGrammarBackend.apply_vocab_mask)


class Grammar(_Bitmasks, BaseGrammarObject):  # type: ignore[misc]
    """One request's matcher. Tokens after a stop token are ignored, as SGLang expects."""

    def __init__(self, artifact: Artifact, stats: GrammarStats) -> None:
        super().__init__()
        self._artifact = artifact
        self._matcher = artifact.matcher()
        self.grammar_stats = stats
        self.current_token: int | None = None

    def accept_token(self, token: int) -> None:
        if self._matcher.is_terminated():
            return
        # SGLang aborts the request, or drops the draft, on a ValueError.
        if not self.try_accept_tokens([token]):
            raise ValueError(f"the grammar does not allow token {token} here")

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        for count, token in enumerate(tokens):
            try:
                accepted = not self._matcher.is_terminated() and self._matcher.accept(token)
            except MatchError:
                accepted = False
            if not accepted:
                self._matcher.rollback(count)
                return False
        if tokens:
            self.current_token = tokens[-1]
        return True

    def rollback(self, k: int) -> None:
        self._matcher.rollback(k)

    def is_terminated(self) -> bool:
        return self._matcher.is_terminated()

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        try:
            self._matcher.fill_bitmask(vocab_mask, idx)
        except MatchError:
            # Raising would stop the scheduler. Whatever is sampled now aborts this request alone.
            vocab_mask[idx] = -1

    def copy(self) -> "Grammar":
        """A matcher at the start, which is what SGLang's cache asks for."""
        kind = self.grammar_stats.dispatch_type
        return Grammar(self._artifact, GrammarStats(dispatch_type=kind, is_cache_hit=True))

    def memory_size_bytes(self) -> int:
        return self._artifact._size()


class Backend(_Bitmasks, BaseGrammarBackend):  # type: ignore[misc]
    is_support_token_filter = True
    set_token_filter = staticmethod(XGrammarGrammarBackend.set_token_filter)

    def __init__(self, cache: Cache, compact: bool) -> None:
        super().__init__()
        self._artifacts, self._compact = cache, compact

    def dispatch_json(self, key_string: str) -> BaseGrammarObject:
        return self._compile("json", "json-schema", "{}" if key_string == "$$ANY$$" else key_string)

    def dispatch_regex(self, key_string: str) -> BaseGrammarObject:
        return self._compile("regex", "regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> BaseGrammarObject:
        return self._compile("ebnf", "grammar", key_string)

    def dispatch_structural_tag(self, key_string: str) -> BaseGrammarObject:
        return self._compile("structural_tag", "structural-tag", key_string)

    def _compile(self, label: str, kind: Kind, text: str) -> BaseGrammarObject:
        try:
            artifact = compile_request(self._artifacts, kind, text, self._compact)
        except GrammarError as error:
            return InvalidGrammarObject(str(error))
        return Grammar(artifact, GrammarStats(dispatch_type=label))


def create(tokenizer: Any, size: int, stop_ids: set[int]) -> BaseGrammarBackend:
    serving = get_serving()
    cache = model_cache(tokenizer, size, stop_ids)
    backend = Backend(cache, serving.constrained_json_disable_any_whitespace)
    if not serving.reasoning_parser:
        return backend
    # SGLang lets a model reason before its answer only with its own backends.
    parser = ReasoningParser(serving.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
    if not parser.detector.get_think_end_token_ids(tokenizer):
        return backend
    return ReasonerGrammarBackend(backend, parser, tokenizer, serving.enable_strict_thinking)
