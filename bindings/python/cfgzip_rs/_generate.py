"""The work of `python -m cfgzip_rs generate`."""

import sys
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers

from cfgzip_rs import Artifact, Format, GrammarWarning, Vocabulary, compile
from cfgzip_rs.transformers import LogitsProcessor


class _Printer:
    """A streamer for `generate` that writes the very bytes that the grammar saw."""

    def __init__(self, vocabulary: Vocabulary, stop_ids: list[int]) -> None:
        self._vocabulary, self._stop_ids = vocabulary, stop_ids
        self._is_prompt = True

    def put(self, tokens: torch.Tensor) -> None:
        for token in [] if self._is_prompt else tokens.tolist():
            if token not in self._stop_ids:
                sys.stdout.buffer.write(self._vocabulary.spelling(token) or b"")
        sys.stdout.buffer.flush()
        self._is_prompt = False

    def end(self) -> None:
        if sys.stdout.isatty():
            print()


def generate(
    *,
    prompt: str,
    model: str,
    grammar: Path,
    format: Format | None,
    max_tokens: int,
    temperature: float,
    seed: int | None,
    device: str,
    raw: bool,
) -> bool:
    """Prints the answer, and tells whether it is in the grammar's language."""
    transformers.logging.disable_progress_bar()
    # The grammar comes before the weights, so that a mistake in it is reported at once.
    vocabulary = Vocabulary.load(model)
    if grammar.suffix == ".cfgz":
        artifact = Artifact.load(grammar, vocabulary)
    else:
        with warnings.catch_warnings(action="ignore", category=GrammarWarning):
            artifact = compile(grammar, vocabulary, format)
    for warning in artifact.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    stop_ids = artifact.stop_ids or vocabulary.stop_ids
    processor = LogitsProcessor(artifact, stop_ids)

    inputs = _encode(transformers.AutoTokenizer.from_pretrained(model), prompt, raw).to(device)
    # Most CPUs are slow at the 16-bit types that weights are saved in.
    dtype = torch.float32 if device == "cpu" else "auto"
    network: Any = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
    if seed is not None:
        torch.manual_seed(seed)
    sampling = {"do_sample": True, "temperature": temperature}
    output = network.to(device).generate(
        **inputs,
        **(sampling if temperature else {"do_sample": False}),
        max_new_tokens=max_tokens,
        eos_token_id=stop_ids,
        pad_token_id=stop_ids[0],
        logits_processor=[processor],
        streamer=_Printer(vocabulary, stop_ids),
    )
    matcher = artifact.matcher(stop_ids)
    written = output[0, inputs["input_ids"].shape[1] :].tolist()
    return all(map(matcher.accept, written)) and matcher.is_complete()


def _encode(tokenizer: Any, prompt: str, raw: bool) -> Any:
    if raw or not tokenizer.chat_template:
        return tokenizer(prompt or tokenizer.bos_token, return_tensors="pt")
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
