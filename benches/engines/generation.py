"""Tokens per second of a real model in transformers: unconstrained, with us and with XGrammar."""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import torch
import transformers
import xgrammar
import xgrammar.contrib.hf

import cfgzip_rs
from cfgzip_rs.transformers import LogitsProcessor


class Timed:
    """Wraps a processor. The first call follows the prompt's forward pass, and starts the clock."""

    def __init__(self, processor: Any) -> None:
        self.processor = processor
        self.starts: list[float] = []
        self.inside: list[float] = []

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        self.starts.append(time.perf_counter())
        scores = self.processor(input_ids, scores)
        self.inside.append(time.perf_counter() - self.starts[-1])
        return scores

    def figures(self) -> tuple[int, float, float]:
        """The steps, their mean seconds, and the mean seconds inside the processor."""
        steps = len(self.starts) - 1
        return steps, (self.starts[-1] - self.starts[0]) / steps, sum(self.inside[:-1]) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grammar", type=Path, help="a GBNF file that XGrammar reads too")
    parser.add_argument("prompt")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32")
    chat = [{"role": "user", "content": arguments.prompt}]
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")

    artifact = cfgzip_rs.compile(arguments.grammar, cfgzip_rs.Vocabulary.load(arguments.model))
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=artifact.vocab_size)
    theirs = xgrammar.GrammarCompiler(info).compile_grammar(artifact.grammar)
    makers: dict[str, Any] = {
        "Unconstrained": lambda: lambda input_ids, scores: scores,
        "cfgzip": lambda: LogitsProcessor(artifact),
        "XGrammar": lambda: xgrammar.contrib.hf.LogitsProcessor(theirs),
    }
    runs: dict[str, list[tuple[int, float, float]]] = {name: [] for name in makers}
    for _ in range(arguments.rounds):
        for name, make in makers.items():
            timed = Timed(make())
            model.generate(**inputs, max_new_tokens=arguments.tokens, logits_processor=[timed])
            runs[name].append(timed.figures())

    print("| | Steps | Tokens a second | In the processor, µs | Share of a step |")
    print("|---|---|---|---|---|")
    for name, figures in runs.items():
        steps, step, inside = map(statistics.median, zip(*figures, strict=True))
        print(f"| {name} | {steps} | {1 / step:.1f} | {1e6 * inside:.0f} | {inside / step:.2%} |")


if __name__ == "__main__":
    main()
