"""A fitted model, which takes and gives values in the data's own units."""

from __future__ import annotations

import copy
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.files import write_atomically
from neuroevo.data.dataset import FixedTerm
from neuroevo.network import model_file
from neuroevo.network.columns import as_columns, as_record
from neuroevo.network.free_run_evaluator import Steps, trajectory, wire
from neuroevo.network.layout import Layout
from neuroevo.network.row_evaluator import row_outputs
from neuroevo.network.terms import Regressor, Scaling, fixed_part, lagged, side_by_side

# Long inputs are worked through in pieces of about this many values, or a free run in
# pieces of this many steps. Memory that is used again costs far less than new.
_VALUES_AT_ONCE, _STEPS_AT_ONCE = 1 << 16, 1 << 14


@dataclass(frozen=True, eq=False)
class Model:
    """outputs = centre + scale * network(standardised regressors) + fixed terms.

    A static model's regressors are its inputs, at lag 0.
    """

    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    dynamic: bool
    regressors: tuple[Regressor, ...]  # lags of inputs, then lags of outputs
    layout: Layout
    weights: Floats
    mask: Bools
    scaling: Scaling  # of the inputs, then the outputs
    n_nodes: int
    fixed_terms: tuple[FixedTerm, ...] = ()
    sample_time: float | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib may unpickle arrays as read-only maps, for which the kernels would compile again.
        vars(self).update(copy.deepcopy(state))

    @property
    def n_parameters(self) -> int:
        """The weights that are switched on and reach an output, the output biases included."""
        return int(self.layout.live(self.mask).sum())

    @property
    def reads(self) -> tuple[Regressor, ...]:
        """Each signal and lag that a prediction needs, for the network or a fixed term."""
        fixed = (Regressor(term.input, term.lag) for term in self.fixed_terms)
        return tuple(sorted({*self.regressors, *fixed}))

    @property
    def max_lag(self) -> int:
        """How many rows a prediction looks back, and so the shortest warm-up."""
        return max((term.lag for term in self.reads), default=0)

    @property
    def product_slopes(self) -> Floats:
        """`Scaling.product_slopes` for each regressor; empty if there is no product unit."""
        return self.scaling.slopes_for(self.layout, self.regressors)

    def pruned(self) -> Model:
        """The same model without the units that are off and the regressors that none reads."""
        on, connections = self.layout.switches(self.mask)
        used = np.asarray(connections[on].any(axis=0))
        activations = tuple(np.array(self.layout.activations, dtype=object)[on])
        layout = Layout(int(used.sum()), self.layout.n_outputs, activations)
        weights, mask = np.zeros(layout.n_weights), np.ones(layout.n_switches, dtype=np.bool_)
        old = self.layout.split(np.where(self.layout.live(self.mask), self.weights, 0.0))
        kept = (old.bias, old.inputs[on][:, used], old.biases[on], old.gains[on])
        for part, values in zip(layout.split(weights), kept, strict=True):
            part[...] = values
        layout.switches(mask).connections[...] = connections[on][:, used]
        regressors = tuple(each for each, read in zip(self.regressors, used, strict=True) if read)
        return replace(self, regressors=regressors, layout=layout, weights=weights, mask=mask)

    def predict(self, inputs: Any, outputs: Any = None, steps: int = 1) -> Floats:
        """One row for each row of inputs; a flat array if there is one output.

        A dynamic model also takes the measured outputs, and predicts each row from those that
        lie `steps` rows back or more. A row that needs a missing value, or one from before the
        record, is NaN. Without measured outputs it runs free, as if every signal had stood at
        its training mean until the first row.
        """
        require(
            isinstance(steps, int | np.integer) and steps >= 1,
            f"steps must be a whole number from 1, not {steps!r}.",
        )
        if self.dynamic and outputs is None:
            require(
                steps == 1, "Predicting some steps ahead needs the measured outputs. Pass them."
            )
            return self._from_means(as_columns(inputs, self.input_names, "inputs"))
        if self.dynamic:
            inputs, measured = as_record(inputs, outputs, self.input_names, self.output_names)
        else:
            inputs = as_columns(inputs, self.input_names, "inputs")
            measured, steps = np.broadcast_to(np.nan, (len(inputs), len(self.output_names))), 1
        predicted = np.full(measured.shape, np.nan)
        back = self.max_lag + steps - 1
        width = min(len(self.regressors), 64)  # each costs a call, which too few rows do not repay
        size = max(1, back // steps, _VALUES_AT_ONCE // max(steps, width))
        for first in range(0 if steps == 1 else back, len(inputs), size):
            window = slice(max(0, first - back), first + size)
            ahead = self._ahead(inputs[window], measured[window], steps)
            predicted[first : first + size] = ahead[first - window.start :]
        return predicted[:, 0] if len(self.output_names) == 1 else predicted

    def simulate(self, inputs: Any, first_outputs: Any) -> Floats:
        """Run free: one row for each row of inputs, of which the first repeat `first_outputs`.

        For a model with no inputs, `inputs` is the number of rows.
        """
        require(self.dynamic, "A static model has nothing to simulate. Call predict(inputs).")
        inputs = as_columns(inputs, self.input_names, "inputs")
        start = as_columns(first_outputs, self.output_names, "first outputs")
        warmup = len(start)
        require(
            self.max_lag <= warmup <= len(inputs),
            f"A free run starts from at least {self.max_lag} measured outputs, and from no more "
            f"than its {len(inputs)} rows, but {warmup} were given.",
        )
        self._refuse_gaps(inputs, start)
        outputs = np.zeros((len(inputs), start.shape[1]))
        outputs[:warmup] = start
        back, run = self.max_lag, None
        size = max(back, _STEPS_AT_ONCE)
        for first in range(warmup, len(inputs), size):
            window = slice(first - back, first + size)
            signals, fixed = self._standardised(inputs[window], outputs[window])
            if run is not None:  # the way through the data's units would round them
                signals[:back, inputs.shape[1] :] = run[len(run) - back :]
            rows = np.arange(back, len(signals))
            run = self._run(signals, fixed, rows, rows == back)
            outputs[first : first + size] = self._in_units(run)
        return outputs[:, 0] if outputs.shape[1] == 1 and np.ndim(first_outputs) < 2 else outputs

    def simulate_across_gaps(
        self, inputs: Any, outputs: Any, warmup: int | None = None
    ) -> tuple[Floats, Bools]:
        """Run free through a record, starting again after each gap in the inputs.

        Each run starts from the first `warmup` measured outputs in a row, and repeats them.
        Returns rows x outputs, NaN where no run reaches, and which rows were simulated.
        """
        require(self.dynamic, "A static model has nothing to simulate. Predict instead.")
        inputs, measured = as_record(inputs, outputs, self.input_names, self.output_names)
        warmup = self.max_lag if warmup is None else warmup
        require(
            warmup >= self.max_lag,
            f"A warm-up of {warmup} rows is too short for this model. Give {self.max_lag} or more.",
        )
        read = sorted({term.signal for term in self.reads if term.signal < inputs.shape[1]})
        driven = np.isfinite(inputs)[:, read].all(axis=1)
        complete = driven & np.isfinite(measured).all(axis=1)
        position = np.arange(len(inputs))
        complete_before = np.append(0, position - _latest(~complete))[:-1]
        running = _latest(complete_before >= warmup) > _latest(~driven)
        rows = np.flatnonzero(running)
        restarts = np.diff(rows, prepend=-2) > 1
        values = np.full(measured.shape, np.nan)
        repeated = (rows[restarts, None] - 1 - np.arange(min(warmup, len(inputs)))).ravel()
        values[repeated] = measured[repeated]
        values[rows] = self._in_units(
            self._run(*self._standardised(inputs, measured), rows, restarts)
        )
        return values, running

    def save(self, path: str | Path) -> None:
        """Write `model.json`, atomically."""
        write_atomically(Path(path), self.encode())

    def encode(self) -> bytes:
        """What `model.json` holds."""
        return model_file.encode(vars(self), indent=1)

    def fingerprint(self) -> str:
        """A hash of all that the model holds, which saving and loading do not change."""
        return hashlib.sha256(model_file.encode(vars(self), indent=None)).hexdigest()

    def _from_means(self, inputs: Floats) -> Floats:
        past, start = np.hsplit(np.tile(self.scaling.centre, (self.max_lag, 1)), [inputs.shape[1]])
        self._refuse_gaps(np.vstack([past, inputs]), start, first_row=-self.max_lag)
        outputs = self.simulate(np.vstack([past, inputs]), start)[self.max_lag :]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _refuse_gaps(self, inputs: Floats, start: Floats, first_row: int = 0) -> None:
        """`first_row` is the number by which the caller knows the first row."""
        columns = [*inputs.T, *start.T]
        for signal, lag in self.reads:
            known = np.isfinite(columns[signal][len(start) - lag : len(inputs) - lag])
            if not known.all():
                name = (self.input_names + self.output_names)[signal]
                row = first_row + len(start) - lag + known.argmin()
                raise NeuroevoError(
                    f"{name!r} has no value in row {row} (from 0), and a free run cannot cross a "
                    "gap. Simulate each side of it separately, or call simulate_across_gaps."
                )

    def _standardised(self, inputs: Floats, outputs: Floats) -> tuple[Floats, Floats]:
        """All signals, and the fixed terms, on the network's scale."""
        signals = self.scaling.standardise(side_by_side([(inputs, outputs)]))
        fixed = fixed_part(inputs, self.fixed_terms, outputs.shape[1])
        fixed /= self.scaling.scale[inputs.shape[1] :]
        return signals, fixed

    def _in_units(self, outputs: Floats) -> Floats:
        own = slice(len(self.input_names), None)
        with np.errstate(over="ignore"):  # a run that diverges ends at infinity
            values: Floats = outputs * self.scaling.scale[own]
            values += self.scaling.centre[own]
        return values

    def _run(self, signals: Floats, fixed: Floats, rows: Any, restarts: Any) -> Floats:
        wiring = wire(signals, fixed, self.regressors, self.product_slopes, np.float64)
        steps = Steps(rows, restarts, np.zeros(len(rows), dtype=np.bool_))
        return trajectory(self.layout, self.weights, self.mask, wiring, steps)

    def _ahead(self, inputs: Floats, measured: Floats, steps: int) -> Floats:
        signals, fixed = self._standardised(inputs, measured)
        if steps == 1:
            x = lagged(signals, self.regressors)
            y = row_outputs(self.layout, self.weights, self.mask, x, self.product_slopes)
            return self._in_units(y + fixed)
        # A short free run ends at each row.
        starts = np.arange(self.max_lag, len(inputs) - steps + 1)
        rows = (starts[:, None] + np.arange(steps)).ravel()
        runs = self._run(signals, fixed, rows, np.arange(len(rows)) % steps == 0)
        predicted = np.full(measured.shape, np.nan)
        predicted[starts + steps - 1] = self._in_units(runs[steps - 1 :: steps])
        return predicted


def _latest(flags: Bools) -> Ints:
    """For each row, the last row up to it whose flag is set, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def load(path: str | Path) -> Model:
    """Read a `model.json`. The file holds data only, so loading it runs no code."""
    return Model(**model_file.read(Path(path)))
