"""A fitted model, which takes and gives values in the data's own units."""

from __future__ import annotations

import copy
import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuroevo.common.arrays import Bools, Floats, Ints
from neuroevo.common.errors import NeuroevoError, require
from neuroevo.common.files import write_atomically
from neuroevo.data.categories import source_columns, with_indicators
from neuroevo.data.clock import index_clock
from neuroevo.data.dataset import Category, FixedTerm
from neuroevo.network import bridges, clocked, model_file
from neuroevo.network.columns import as_columns, as_record, as_vector
from neuroevo.network.description import describe
from neuroevo.network.equilibria import Equilibrium, equilibrium
from neuroevo.network.free_run_evaluator import Steps, Wiring, kernel_signals, trajectory, wire
from neuroevo.network.layout import Layout
from neuroevo.network.row_evaluator import row_outputs
from neuroevo.network.terms import Regressor, Scaling, fixed_part, lagged, side_by_side
from neuroevo.network.update import Update

if TYPE_CHECKING:
    from neuroevo.network.export import Exported

# Long inputs are worked through in pieces of about this many values, or a free run in
# pieces of this many steps. Memory that is used again costs far less than new.
_VALUES_AT_ONCE, _STEPS_AT_ONCE = 1 << 16, 1 << 14


@dataclass(frozen=True, eq=False)
class Model:
    """outputs = centre + scale * network(standardised regressors) + fixed terms.

    A static model's regressors are its inputs, at lag 0. A dynamic one may also read hidden
    states, which are further outputs of the network, and innovations: measured less predicted
    outputs, which are zero wherever nothing was measured. Both start at zero, at the first row
    whose lags all lie within the record. Through the innovations, a warm-up sets the states.
    """

    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    dynamic: bool
    regressors: tuple[Regressor, ...]  # of inputs, outputs, innovations, then each state
    layout: Layout
    weights: Floats
    mask: Bools
    scaling: Scaling  # of the inputs, then the outputs
    n_nodes: int
    fixed_terms: tuple[FixedTerm, ...] = ()
    sample_time: float | None = None
    warmup: int = 0  # the measured rows in which the states were trained to settle
    categories: tuple[Category, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return self._fields()

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join([*names[:5], *["..."] * (len(names) > 5)])
            for names in (self.input_names, self.output_names)
        )
        memory = f", {self.n_states} states, longest lag {self.longest_lag}" * self.dynamic
        return f"<Model ({inputs}) -> ({outputs}): {self.n_parameters} parameters{memory}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib may unpickle arrays as read-only maps, for which the kernels would compile again.
        vars(self).update(copy.deepcopy(state))

    @property
    def n_parameters(self) -> int:
        """The weights that are switched on and reach an output, the output biases included."""
        return int(self.layout.live(self.mask).sum())

    @property
    def n_states(self) -> int:
        """The hidden states, not counting lags."""
        return self.layout.n_states

    @property
    def is_observer(self) -> bool:
        """Whether it reads states or innovations, and so remembers more than its lags."""
        return any(signal >= len(self.scaling.centre) for signal, _ in self.regressors)

    @property
    def reads(self) -> tuple[Regressor, ...]:
        """Each measured signal and lag that a prediction needs, for the network or a fixed term."""
        fixed = (Regressor(term.input, term.lag) for term in self.fixed_terms)
        measured = (each for each in self.regressors if each.signal < len(self.scaling.centre))
        return tuple(sorted({*measured, *fixed}))

    @property
    def longest_lag(self) -> int:
        """Of the measured signals."""
        return max((term.lag for term in self.reads), default=0)

    @property
    def max_lag(self) -> int:
        """The measured rows that start a run: the longest lag, or the states' warm-up."""
        return max(self.longest_lag, self.warmup, *(lag for _, lag in self.regressors))

    @property
    def product_slopes(self) -> Floats:
        """`Scaling.product_slopes` for each regressor; empty if there is no product unit."""
        return self.scaling.slopes_for(self.layout, self.regressors)

    def pruned(self) -> Model:
        """The same model without the units, regressors and states that reach no output."""
        part = self.layout.working_part(self.mask)
        weights = np.where(self.layout.live(self.mask), self.weights, 0.0)[part.weights]
        n_lags, first_state = len(part.inputs) - part.layout.n_states, self.first_state
        regressors = (
            *(self.regressors[i] for i in part.inputs[:n_lags]),
            *(Regressor(first_state + state, 1) for state in range(part.layout.n_states)),
        )
        mask = self.mask[part.switches]
        model = replace(self, regressors=regressors, layout=part.layout, weights=weights, mask=mask)
        return model if model.is_observer else replace(model, warmup=0)

    @property
    def first_state(self) -> int:
        """The number of the first hidden state among the signals."""
        return len(self.input_names) + 2 * len(self.output_names)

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
        if self.dynamic and (clock := index_clock(inputs, outputs)):
            return clocked.predict(self, inputs, outputs, steps, clock)
        if self.dynamic and outputs is None:
            require(
                steps == 1, "Predicting some steps ahead needs the measured outputs. Pass them."
            )
            return self._from_means(as_columns(inputs, self.input_names, "inputs"))
        if self.dynamic:
            inputs, measured = as_record(inputs, outputs, self.input_names, self.output_names)
        else:
            inputs = self.table_inputs(inputs)
            measured, steps = np.broadcast_to(np.nan, (len(inputs), len(self.output_names))), 1
        if self.is_observer:
            predicted = self._observe(inputs, measured, steps)
            return predicted[:, 0] if len(self.output_names) == 1 else predicted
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
        if clock := index_clock(inputs):
            return clocked.simulate(self, inputs, first_outputs, clock)
        inputs = as_columns(inputs, self.input_names, "inputs")
        start = as_columns(first_outputs, self.output_names, "first outputs")
        warmup = len(start)
        require(
            self.longest_lag <= warmup <= len(inputs),
            f"A free run starts from at least {self.longest_lag} measured outputs, and from no "
            f"more than its {len(inputs)} rows, but {warmup} were given.",
        )
        self._refuse_gaps(inputs, start)
        outputs = np.zeros((len(inputs), start.shape[1]))
        outputs[:warmup] = start
        back, run = self.max_lag, None
        size = max(back, _STEPS_AT_ONCE)
        if self.is_observer:  # in one piece, which starts with the warm-up
            back, size = warmup, len(inputs) + 1
        for first in range(warmup, len(inputs), size):
            window = slice(first - back, first + size)
            signals, fixed = self._standardised(inputs[window], outputs[window])
            if run is not None:  # the way through the data's units would round them
                signals[:back, inputs.shape[1] :] = run[len(run) - back :]
            rows = np.arange(self.longest_lag, len(signals))
            run = self._run(signals, fixed, rows, rows < back)[back - self.longest_lag :]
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
            warmup >= self.longest_lag,
            f"A warm-up of {warmup} rows is too short for this model. Give {self.max_lag} or more.",
        )
        running = self._running(inputs, measured, warmup)
        starts = np.flatnonzero(running & ~np.append(False, running)[:-1])
        values = np.full(measured.shape, np.nan)
        repeated = starts[:, None] - 1 - np.arange(min(warmup, len(inputs)))
        settling = repeated[:, : (warmup - self.longest_lag) * self.is_observer]
        rows = np.sort(np.append(np.flatnonzero(running), settling))
        run = self._run(*self._standardised(inputs, measured), rows, ~running[rows])
        values[rows] = self._in_units(run)
        values[repeated.ravel()] = measured[repeated.ravel()]
        return values, running

    def _running(self, inputs: Floats, measured: Floats, warmup: int) -> Bools:
        """The rows that follow `warmup` complete ones, with no gap in the inputs since."""
        read = sorted({term.signal for term in self.reads if term.signal < inputs.shape[1]})
        driven = np.asarray(np.isfinite(inputs)[:, read].all(axis=1))
        complete = driven & np.isfinite(measured).all(axis=1)
        complete_before = np.append(0, np.arange(len(inputs)) - _latest(~complete))[:-1]
        return _latest(complete_before >= warmup) > _latest(~driven)

    @cached_property
    def update(self) -> Update:
        """The update function, from which `step` and all that follows it derive."""
        return Update(describe(self))

    def step(self, state: Any, inputs: Any = ()) -> tuple[Floats, Floats]:
        """One sample of a free run: the next state, and this sample's outputs.

        A state is one flat vector, lags included. `observe` and `equilibrium` give one.
        """
        require(self.dynamic, "A static model has no state. Call predict(inputs).")
        update = self.update
        following = as_vector(state, update.size, "state")
        return following, update.step(following, as_vector(inputs, update.n_inputs, "inputs"))

    def observe(self, inputs: Any, outputs: Any, state: Any = None) -> Floats:
        """The state after measured samples: one more after `state`, or else a whole warm-up."""
        require(self.dynamic, "A static model has no state. Call predict(inputs).")
        update = self.update
        if state is not None:
            following = as_vector(state, update.size, "state")
            sample = as_vector(() if inputs is None else inputs, update.n_inputs, "inputs")
            update.run(following, sample[None], as_vector(outputs, update.n_outputs, "outputs"))
            return following
        inputs, measured = as_record(inputs, outputs, self.input_names, self.output_names)
        require(
            len(measured) >= self.longest_lag
            and self._running(inputs, measured, self.longest_lag)[self.longest_lag :].all()
            and np.isfinite(measured[: self.longest_lag]).all(),
            f"A warm-up starts with {self.longest_lag} complete rows, and has no gap in its "
            f"inputs. Give {self.max_lag} or more such rows.",
        )
        return update.started(inputs, measured)

    def equilibrium(self, inputs: Any = None, outputs: Any = None) -> Equilibrium:
        """Where the model rests. Give the inputs, or the outputs that they are to hold.

        Any value left at None is sought. No rest point is an error. Of several, this warns and
        returns a stable one, with the rest as its `others`.
        """
        return self._rest(inputs, outputs)

    def linearize(self, inputs: Any = None, outputs: Any = None) -> Any:
        """A discrete `scipy.signal.StateSpace` for deviations from an equilibrium.

        Give that, or what `equilibrium` takes. The state is that of `step`.
        """
        from scipy.signal import StateSpace  # it loads slowly

        rest = inputs if isinstance(inputs, Equilibrium) else self._rest(inputs, outputs)
        return StateSpace(*self.update.matrices(rest.jacobian), dt=self.sample_time or 1.0)

    def _rest(self, inputs: Any, outputs: Any) -> Equilibrium:
        require(self.dynamic, "A static model has no dynamics. Call predict(inputs).")
        require(
            inputs is not None or outputs is not None or not self.input_names,
            "A rest point needs the inputs, or the outputs that they are to hold. Give either.",
        )
        sides = (inputs, self.input_names, "inputs"), (outputs, self.output_names, "outputs")
        wanted = [
            as_vector([None] * len(names) if given is None else given, len(names), what)
            for given, names, what in sides
        ]
        return equilibrium(self.update, np.concatenate(wanted))

    def to_control(self) -> Any:
        """A python-control system that does what `step` does, on the same state."""
        return bridges.to_control(self.update)

    def to_casadi(self) -> Any:
        """A `casadi.Function` that does what `step` does or, for a static model, `predict`."""
        return bridges.to_casadi(self.update)

    def export(
        self,
        path: str | Path,
        format: str | None = None,
        *,
        precision: str = "float64",
        digits: int | None = None,
    ) -> Exported:
        """Write a file that needs no neuroevo, as `neuroevo export` does. Its suffix is enough."""
        from neuroevo.network.export import write  # Jinja loads slowly

        return write(self, Path(path), format, digits, precision)

    def save(self, path: str | Path) -> None:
        """Write `model.json`, atomically."""
        require(
            Path(path).suffix.lower() not in model_file.EXPORT_SUFFIXES,
            f"save writes JSON, which {Path(path).name} would not be taken for. Call "
            f"export({str(path)!r}), or end the name in .json.",
        )
        write_atomically(Path(path), self.encode())

    def encode(self) -> bytes:
        """What `model.json` holds."""
        return model_file.encode(self._fields())

    def fingerprint(self) -> str:
        """A hash of all that the model holds, which saving and loading do not change."""
        return hashlib.sha256(model_file.identity(self._fields())).hexdigest()

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def table_inputs(self, table: Any) -> Floats:
        """Rows x inputs. A DataFrame may hold categories, and lack the columns that are idle."""
        sources = (
            source_columns(self.input_names, self.categories) if hasattr(table, "assign") else {}
        )
        if sources and set(table.columns) & {*sources, *self.input_names}:
            read = {term.signal for term in self.reads}
            used = [each for each in self.categories if read.intersection(sources[each.name])]
            table = with_indicators(table, used)
            absent = [name for name in self.input_names if name not in table.columns]
            idle = [name for name in absent if self.input_names.index(name) not in read]
            table = table.assign(**dict.fromkeys(idle, np.nan))
        return as_columns(table, self.input_names, "inputs")

    def _from_means(self, inputs: Floats) -> Floats:
        past, start = np.hsplit(np.tile(self.scaling.centre, (self.max_lag, 1)), [inputs.shape[1]])
        self._refuse_gaps(np.vstack([past, inputs]), start, first_row=-self.max_lag)
        outputs = self.simulate(np.vstack([past, inputs]), start)[self.max_lag :]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _refuse_gaps(self, inputs: Floats, start: Floats, first_row: int = 0) -> None:
        """`first_row` is the number by which the caller knows the first row."""
        columns = [*inputs.T, *start.T]
        first = self.longest_lag if self.is_observer else len(start)
        for signal, lag in self.reads:
            known = np.isfinite(columns[signal][first - lag : len(inputs) - lag])
            if not known.all():
                name = (self.input_names + self.output_names)[signal]
                row = first_row + first - lag + known.argmin()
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
            values: Floats = outputs[:, : len(self.output_names)] * self.scaling.scale[own]
            values += self.scaling.centre[own]
        return values

    def _wiring(self, signals: Floats, fixed: Floats) -> Wiring:
        shared = kernel_signals(signals, fixed, np.float64)
        return wire(shared, self.regressors, self.product_slopes, n_states=self.n_states)

    def _run(self, signals: Floats, fixed: Floats, rows: Ints, observed: Bools) -> Floats:
        """Outputs and next states. The run restarts wherever the rows do not follow on."""
        wiring = self._wiring(signals, fixed)
        observed = (
            observed & np.isfinite(wiring.measured[rows]).all(axis=1)
            if observed.any()
            else observed[:0]
        )
        steps = Steps(rows, np.diff(rows, prepend=-2) != 1, np.zeros(len(rows)), observed)
        return trajectory(self.layout, self.weights, self.mask, wiring, steps)

    def _short_runs(self, wiring: Wiring, starts: Ints, length: int) -> Floats:
        """Where free runs from these rows end."""
        rows = (starts[:, None] + np.arange(length)).ravel()
        steps = Steps(rows, np.arange(len(rows)) % length == 0, np.zeros(len(rows)))
        runs = trajectory(self.layout, self.weights, self.mask, wiring, steps)
        return self._in_units(runs[length - 1 :: length])

    def _observe(self, inputs: Floats, measured: Floats, steps: int) -> Floats:
        """Follow the measured outputs, and run free for `steps` from each settled state."""
        signals, fixed = self._standardised(inputs, measured)
        rows = np.flatnonzero(self._running(inputs, measured, self.longest_lag))
        run = self._run(signals, fixed, rows, np.ones(len(rows), np.bool_))
        age = np.arange(len(rows)) - _latest(np.diff(rows, prepend=-2) != 1)
        settled = (age >= self.max_lag - self.longest_lag) & (rows + steps <= len(inputs))
        predicted = np.full(measured.shape, np.nan)
        if steps == 1:
            predicted[rows[settled]] = self._in_units(run[settled])
            return predicted
        wiring, n_outputs = self._wiring(signals, fixed), measured.shape[1]
        seen = np.isfinite(measured[rows]).all(axis=1, keepdims=True)
        wiring.measured[rows] = np.where(seen, wiring.measured[rows], run[:, :n_outputs])
        hidden = np.zeros((len(inputs), run.shape[1]))
        hidden[rows] = run
        hidden[rows, :n_outputs] = wiring.measured[rows] - run[:, :n_outputs]
        wiring = wiring._replace(hidden=hidden)
        starts, size = rows[settled], max(1, _VALUES_AT_ONCE // steps)
        for some in np.split(starts, range(size, len(starts), size)):
            predicted[some + steps - 1] = self._short_runs(wiring, some, steps)
        return predicted

    def _ahead(self, inputs: Floats, measured: Floats, steps: int) -> Floats:
        signals, fixed = self._standardised(inputs, measured)
        if steps == 1:
            x = lagged(signals, self.regressors)
            y = row_outputs(self.layout, self.weights, self.mask, x, self.product_slopes)
            return self._in_units(y + fixed)
        starts = np.arange(self.max_lag, len(inputs) - steps + 1)
        predicted = np.full(measured.shape, np.nan)
        predicted[starts + steps - 1] = self._short_runs(
            self._wiring(signals, fixed), starts, steps
        )
        return predicted


def _latest(flags: Bools) -> Ints:
    """For each row, the last row up to it whose flag is set, or -1."""
    return np.maximum.accumulate(np.where(flags, np.arange(len(flags)), -1))


def load(path: str | Path) -> Model:
    """Read a `model.json`. The file holds data only, so loading it runs no code."""
    return Model(**model_file.read(Path(path)))
