"""The front of error against size."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Generic, TypeVar

Member = TypeVar("Member")


class Front(Generic[Member]):
    """The most accurate network met so far of each size."""

    def __init__(self) -> None:
        self._best: dict[int, tuple[float, Member]] = {}

    def offer(self, size: int, error: float, member: Callable[[], Member]) -> None:
        """Keep what `member` makes, if no network of that size has done as well."""
        if error < self._best.get(size, (math.inf,))[0]:
            self._best[size] = error, member()

    def members(self) -> list[tuple[float, Member]]:
        """Each one that beats all smaller ones, with its error, smallest first."""
        front: list[tuple[float, Member]] = []
        for size in sorted(self._best):
            if not front or self._best[size][0] < front[-1][0]:
                front.append(self._best[size])
        return front

    def forget_beaten(self) -> None:
        """Free the memory of those that can never be members again."""
        kept = {id(member) for _, member in self.members()}
        self._best = {size: own for size, own in self._best.items() if id(own[1]) in kept}
