"""The CFGzip paper's result: XGrammar on our classes, against XGrammar on all tokens.

Every mask is compared with the recorded one. Each line of `DOC.masks` has the number of allowed
text tokens, the CRC-32 of their bits, and whether a stop token is allowed.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import xgrammar
from workloads import STOP, TEXT_TOKENS, documents, llama3, read_ids

import cfgzip_rs
from cfgzip_rs.xgrammar import Classes, Matcher


def summary(bitmask: torch.Tensor) -> str:
    bits = bitmask[0].numpy().view(np.uint8)
    text = bits[: TEXT_TOKENS // 8]
    stop = bits[STOP // 8] >> STOP % 8 & 1
    return f"{np.bitwise_count(text).sum()} {zlib.crc32(text.tobytes()):08x} {stop}"


def replay(
    document: Path,
    fill: Callable[[torch.Tensor], object],
    accept: Callable[[int], bool],
    size: int,
    stride: int,
) -> list[float]:
    """The processor seconds of every `stride`th step. Each of their masks must be as recorded."""
    bitmask = xgrammar.allocate_token_bitmask(1, size)
    recorded = document.with_suffix(".masks").read_text().splitlines()
    seconds = []
    for step, (token, mask) in enumerate(zip([*read_ids(document), STOP], recorded, strict=True)):
        start = time.process_time()
        if step % stride == 0:
            fill(bitmask)
        accepted = accept(token)
        if step % stride == 0:
            seconds.append(time.process_time() - start)
            if summary(bitmask) != mask:
                raise SystemExit(f"{document}, step {step}: {summary(bitmask)}, recorded {mask}")
        if not accepted:
            raise SystemExit(f"{document}, step {step}: token {token} was refused")
    return seconds


def compiled(grammar: str, tokens: xgrammar.TokenizerInfo) -> xgrammar.CompiledGrammar:
    return xgrammar.GrammarCompiler(tokens, max_threads=1).compile_grammar(grammar)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, nargs="+", help="folders with recorded masks")
    parser.add_argument("--stride", type=int, default=1, help="compare the speed of every nth step")
    parser.add_argument("--masks-only", action="store_true", help="leave out XGrammar alone")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    vocabulary = llama3()
    tokens = [vocabulary.spelling(token) or b"" for token in range(TEXT_TOKENS)]
    tokens += [b"", b"<|end_of_text|>"]
    whole = xgrammar.TokenizerInfo(tokens, vocab_size=vocabulary.size, stop_token_ids=[STOP])
    print("| Document | Classes | Masks as recorded | On classes, ms | Alone, ms | Speed-up |")
    print("|---|---|---|---|---|---|")
    for workload in arguments.workloads:
        artifact = cfgzip_rs.compile(workload / "grammar.gbnf", vocabulary)
        classes = Classes(artifact, vocabulary)
        small = compiled(artifact.grammar, classes.tokenizer_info())
        large = None if arguments.masks_only else compiled(artifact.grammar, whole)
        for document in documents(workload):
            ours = Matcher(classes, small)
            steps = replay(document, ours.fill_bitmask, ours.accept, vocabulary.size, 1)
            fast = 1000 * np.mean(steps[:: arguments.stride])
            cells = [f"{workload.name}/{document.stem}", len(classes.representatives), len(steps)]
            cells.append(f"{fast:.2f}")
            if large is not None:
                alone = xgrammar.GrammarMatcher(large)
                calls = alone.fill_next_token_bitmask, alone.accept_token
                slow = 1000 * np.mean(replay(document, *calls, vocabulary.size, arguments.stride))
                cells += [f"{slow:.1f}", f"{slow / fast:.0f}"]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
