"""Calling a user's function on many points, in this process or in others."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo.common.arrays import Floats
from neuroevo.common.errors import NeuroevoError, require

IDLE_SECONDS = 60  # after which a worker process ends
# In a worker process: the function, which is sent once, since its arguments may be large.
_received: list[Callable[[Floats], Any]] = []


@dataclass(frozen=True)
class _WithArguments:
    """Unlike a closure, it can be sent to a pool of processes."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, x: Floats) -> Any:
        return self.function(x, *self.args)


class Calls:
    """`workers` is a number of processes, -1 for all cores, or a function like `map`."""

    def __init__(self, function: Any, args: Any, batched: bool, workers: Any) -> None:
        require(callable(function), f"{function!r} is not a function. Pass the function itself.")
        require(
            args is None or isinstance(args, tuple | list),
            "args must be a tuple of the function's further arguments, as in args=(2.5,).",
        )
        counted = isinstance(workers, numbers.Integral) and (int(workers) > 0 or workers == -1)
        require(
            counted or callable(workers),
            f"workers cannot be {workers!r}. Give a number of processes, -1 for all cores, or a "
            "function like map.",
        )
        self.function = _WithArguments(function, tuple(args)) if args else function
        self.batched, self.workers = batched, workers
        self._pool: Any = None

    def __call__(self, points: Floats) -> Floats:
        """A value for each point."""
        points = points.copy()  # the function may write to its argument
        if callable(self.workers):
            found = list(self.workers(self.function, points[:, None] if self.batched else points))
        elif self.workers != 1 and len(points) > 1:
            found = self._in_processes(points)
        else:
            found = self.function(points) if self.batched else [self.function(x) for x in points]
        try:
            values = _as_floats(found)
        except (TypeError, ValueError) as error:
            raise NeuroevoError(f"The function must return real numbers: {error}.") from error
        if values.size != len(points):
            raise NeuroevoError(
                f"The function gave {values.size} values for {len(points)} points. It must give "
                "one number for a point or, only if batched, one for each row of a matrix."
            )
        return values.reshape(-1)

    def close(self) -> None:
        """End the worker processes. Another call would start new ones."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def _in_processes(self, points: Floats) -> Any:
        # Unlike Python's own pool it takes lambdas and never forks threads, and unlike
        # `joblib.Parallel` it does not wait 10 ms for each batch.
        from joblib.externals import loky

        count = loky.cpu_count() if self.workers == -1 else self.workers
        if self._pool is None:
            self._pool = loky.ProcessPoolExecutor(
                count, timeout=IDLE_SECONDS, initializer=_receive, initargs=(self.function,)
            )
        parts = np.array_split(points, min(count, len(points))) if self.batched else points
        # `map` would cancel calls after an error, and loky cannot end a pool that has such calls.
        calls = [self._pool.submit(_call_received, part) for part in parts]
        found = [call.result() for call in calls]
        return np.concatenate(found, axis=None) if self.batched else found


def _receive(function: Callable[[Floats], Any]) -> None:
    _received.append(function)


def _call_received(x: Floats) -> Any:
    return _received[0](x)


def _as_floats(found: Any) -> Floats:
    """NumPy's own conversion would make NaN of None, and drop an imaginary part."""
    values = np.asarray(found)
    if values.dtype.kind in "Oc":
        return np.array([float(value) for value in values.ravel().tolist()])
    return values.astype(np.float64)
