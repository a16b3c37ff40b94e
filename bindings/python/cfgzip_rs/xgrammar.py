"""The CFGzip paper's method: XGrammar runs on one token of each class, and its mask is expanded.

Our own matchers are much faster. This is for reproducing the paper, and for its package's users.
"""

import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
import xgrammar

from cfgzip_rs._native import Artifact, Vocabulary

__all__ = ["Classes", "Matcher"]

_DEAD = -1


class Classes:
    """An artifact's token classes, numbered as a vocabulary of their own.

    `token_classes[token]` is a token's class, or -1 if the grammar never allows it.
    `representatives[class]` is the bytes of a member. The last class is that of the stop ids.
    """

    token_classes: npt.NDArray[np.int32]
    representatives: list[bytes]

    def __init__(self, artifact: Artifact, vocabulary: Vocabulary) -> None:
        artifact.check_vocabulary(vocabulary)
        ours = artifact._text_classes()
        if ours is None:
            raise ValueError("a grammar that names tokens cannot run on representatives")
        if not artifact.stop_ids:
            raise ValueError("the artifact has no stop ids")
        for token in artifact.stop_ids:
            ours[token] = 0
        members: dict[int, list[bytes]] = {}
        for token, number in enumerate(ours):
            if number != 0:
                members.setdefault(number, []).append(vocabulary.spelling(token) or b"")
        renumbered = {0: _DEAD} | {number: new for new, number in enumerate(members)}
        self.token_classes = np.array([renumbered[number] for number in ours], dtype=np.int32)
        self.token_classes[artifact.stop_ids] = len(members)
        # XGrammar can refuse a token that holds a NUL, which must not cost a class its others.
        self.representatives = [
            min(tokens, key=lambda token: (0 in token, len(token))) for tokens in members.values()
        ]
        self.representatives.append(vocabulary.spelling(artifact.stop_ids[0]) or b"<|stop|>")

    def tokenizer_info(self) -> xgrammar.TokenizerInfo:
        """The representatives, as the vocabulary for an `xgrammar.GrammarCompiler`."""
        stop = len(self.representatives) - 1
        return xgrammar.TokenizerInfo(self.representatives, stop_token_ids=[stop])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the folder that the paper's package loads. It must be new or empty."""
        folder = Path(folder).absolute()
        folder.parent.mkdir(parents=True, exist_ok=True)
        classes = torch.from_numpy(self.token_classes)
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            draft = Path(temporary, "classes")
            draft.mkdir()
            torch.save(classes, draft / "tc.pt")
            torch.save((classes == _DEAD).nonzero().flatten().int(), draft / "inv.pt")
            (draft / "cr.pkl").write_bytes(pickle.dumps(self.representatives))
            draft.rename(folder)


class Matcher:
    """An XGrammar matcher over `classes` that takes and masks the model's own tokens.

    `grammar` is the artifact's grammar, as XGrammar compiled it for `classes.tokenizer_info()`.
    """

    def __init__(self, classes: Classes, grammar: xgrammar.CompiledGrammar) -> None:
        self._inner = xgrammar.GrammarMatcher(grammar)
        self._classes = classes.token_classes.astype(np.intp)
        self._count = len(classes.representatives)
        self._class_bits = xgrammar.allocate_token_bitmask(1, self._count)

    def accept(self, token: int) -> bool:
        """Advances over `token` if it is allowed, and tells whether it was."""
        number = int(self._classes[token]) if 0 <= token < len(self._classes) else _DEAD
        return number != _DEAD and bool(self._inner.accept_token(number))

    def fill_bitmask(self, bitmask: torch.Tensor | npt.NDArray[np.int32], row: int = 0) -> None:
        """Writes the allowed tokens into a row of `bitmask`, as `cfgzip_rs.Matcher` does."""
        words = np.atleast_2d(np.asarray(bitmask))[row]
        if words.dtype != np.int32 or 32 * len(words) < len(self._classes):
            raise ValueError(f"a bitmask row must be int32, and have {len(self._classes)} bits")
        self._inner.fill_next_token_bitmask(self._class_bits)
        class_bytes = self._class_bits.numpy().view(np.uint8)
        allowed = np.unpackbits(class_bytes, count=self._count + 1, bitorder="little")
        allowed[_DEAD] = 0
        packed = np.packbits(allowed.take(self._classes), bitorder="little")
        words[len(packed) // 4 :] = 0
        words.view(np.uint8)[: len(packed)] = packed
