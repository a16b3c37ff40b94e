"""A map of bounded size, for the caches."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """The values used longest ago make room for new ones. Its user does the locking."""

    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()

    def get(self, key: K) -> V | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: K, value: V, size: int) -> None:
        if replaced := self._entries.pop(key, None):
            self._room += replaced[1]
        self._entries[key] = value, size
        self._room -= size
        while self._room < 0 and self._entries:
            _, (_, freed) = self._entries.popitem(last=False)
            self._room += freed
