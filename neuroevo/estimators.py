"""The scikit-learn face of the one fitting function. It writes no file and tracks no run."""

from __future__ import annotations

import numbers
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from neuroevo.analysis.extrapolation import far_outside, without_codes
from neuroevo.analysis.intervals import HeldOutErrors, refuse_training_rows
from neuroevo.analysis.responses import about_responses
from neuroevo.analysis.scoring import compare
from neuroevo.analysis.summary import summary
from neuroevo.common.arrays import Floats
from neuroevo.common.errors import require
from neuroevo.common.threads import use_threads
from neuroevo.data.categories import expand_names, frame_labels, with_indicators
from neuroevo.data.clock import index_clock
from neuroevo.data.dataset import Dataset, Dynamics, Record, signal_lags
from neuroevo.data.in_memory import (
    column_names,
    is_several,
    own_names,
    record_pairs,
    refuse_other_names,
    row_weights,
)
from neuroevo.data.series import on_one_grid
from neuroevo.fit import fit
from neuroevo.network import clocked
from neuroevo.network.columns import as_columns, as_record
from neuroevo.network.model import Model
from neuroevo.search.run import Listener, Run
from neuroevo.tasks.network_task import NetworkTask
from neuroevo.tasks.plan import plan_from_arguments

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from neuroevo.network.export import Exported

_SECONDS_BETWEEN_LINES = 1.0
_CELLS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


@dataclass(repr=False, eq=False)
class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """What the two estimators share. The fields become the parameters that scikit-learn sees."""

    algorithm: str = "auto"
    _: KW_ONLY
    nodes: int | None = None
    activations: Sequence[str] | None = None
    population: int | None = None
    generations: int | None = None
    evaluations: int | None = None
    seconds: float | None = None
    target: float | None = None
    operators: Mapping[str, str] | None = None
    settings: Mapping[str, Mapping[str, Any]] | None = None
    bound: float | None = None
    threads: int | None = None
    random_state: Any = None
    verbose: bool = False
    warm_start: bool = False

    def summary(self) -> str:
        """What the command line prints about a fit."""
        responses = about_responses(self._fitted())
        return _Text("\n".join([self._summary, *responses]))

    def plot(self, X: Any, y: Any) -> Figure:
        """The model beside this data: for a dynamic one, usually its free run."""
        from neuroevo.analysis.figures.interactive import plot  # matplotlib loads slowly

        return plot(self._fitted(), self._records(X, y), self._warmup, self._runs_free)

    def calibrate(self, X: Any, y: Any) -> Self:
        """Keep measured rows that the fit has not seen. Intervals take their width from them."""
        records = self._records(X, y)
        for record in records:
            refuse_training_rows(self.model_, record, "Pass rows that the fit has not seen.")
        self._held_out = tuple(Record(r.inputs.copy(), r.outputs.copy()) for r in records)
        return self

    def export(self, path: str | Path, format: str | None = None, **options: Any) -> Exported:
        """Write the model as equations, source code, ONNX or an FMU: see `Model.export`."""
        return self._fitted().export(path, format, **options)

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, for `neuroevo.load`, `neuroevo predict` and `export`."""
        self._fitted().save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.input_tags.allow_nan = True
        tags.non_deterministic = self.seconds is not None
        return tags

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _records(self, X: Any, y: Any) -> tuple[Record, ...]:
        """Measured data, as the fitted model takes it."""
        raise NotImplementedError

    @staticmethod
    def _measured(model: Model, X: Any, y: Any) -> Record:
        require(y is not None, "This needs the measured outputs. Pass y.")
        record = Record(*as_record(X, y, model.input_names, model.output_names))
        record, about_codes = without_codes(model, record)
        if about_codes:
            warnings.warn(about_codes, stacklevel=4)
        return record

    def _around(
        self, values: Floats, level: float, steps: int | None, warmup: int | None = None
    ) -> tuple[Floats, Floats]:
        require(self._held_out, "An interval needs held-out rows. Call calibrate(X, y) first.")
        held = HeldOutErrors.measure(self.model_, self._held_out, steps, warmup)
        widths = held.half_widths(level)
        return values - widths, values + widths

    def _warn_far_outside(self, *sides: Any) -> None:
        model = self.model_
        named = zip(sides, (model.input_names, model.output_names), strict=False)
        tables = [as_columns(side, names, "data") for side, names in named if names]
        if remark := far_outside(model, *tables):
            warnings.warn(remark, stacklevel=3)

    def _fit(
        self, dataset: Dataset, objective: Mapping[str, Any] | None = None, **network: Any
    ) -> Self:
        plan = plan_from_arguments(
            self.algorithm,
            population=self.population,
            generations=self.generations,
            evaluations=self.evaluations,
            seconds=self.seconds,
            target=self.target,
            operators=self.operators,
            settings=self.settings,
            network={
                "nodes": self.nodes,
                "activations": self.activations,
                "bound": self.bound,
                **network,
            },
            objective=objective,
        )
        task, listeners = plan.task(dataset), [_progress()] if self.verbose else []
        assert isinstance(task, NetworkTask)
        start = getattr(self, "model_", None) if self.warm_start else None
        with use_threads(self.threads):
            finished = fit(task, plan, _seed(self.random_state), listeners, start=start)
        self.model_: Model = finished.outcome.solution
        self.models_by_size_ = finished.outcome.by_size
        self.n_evaluations_ = int(finished.result["evaluations"])
        self.result_, self.curve_ = finished.result, finished.curve
        self.notes_ = [*finished.notes, *finished.result["verdict"]]
        self._summary = summary(finished.result | {"notes": finished.notes}, task)
        self._held_out = ()
        self._warmup, self._runs_free = task.dataset.warmup, task.dataset.judged_in_free_run
        if self.verbose:
            print(self.summary())
        return self


class NetworkRegressor(_Regressor):
    """A small network for a table. A parameter left at None is the recipe's choice.

    Parameters
    ----------
    algorithm : the recipe, such as "auto", "de", "debp" or "lm"
    nodes, activations : the network; a node is one unit of each activation
    population : the number of individuals
    generations, evaluations, seconds, target : the budget; the first one reached ends the fit
    operators : operators by slot, as in {"local_search": "levenberg_marquardt"}
    settings : settings by operator, as in {"binomial": {"rate": 0.9}}
    bound : every weight stays within +-bound
    threads : the most threads to use; their number does not change the model
    random_state : an integer, a RandomState, or None for another model each time
    verbose : whether to print the search's progress, and then the summary
    warm_start : whether a further `fit` has the last model among its first individuals

    Attributes
    ----------
    model_ : the fitted `Model`
    models_by_size_ : pairs of a model and its RMSE, smallest first, if the recipe compares sizes
    n_evaluations_, result_, curve_, notes_ : the work done, the training errors, the best error
        of each generation, and what the command line would print as notes and warnings
    """

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows that share a label in `groups` stay on one side of every validation split."""
        names = own_names(X) if hasattr(X, "assign") else ()
        categories = expand_names(names, frame_labels(X))[1] if names else ()
        table = with_indicators(X, categories)
        inputs, outputs = validate_data(
            self, table, y, validate_separately=(_CELLS, {"dtype": np.float64, "ensure_2d": False})
        )
        if categories:  # scikit-learn is to know the columns as they were given
            validate_data(self, X, skip_check_array=True)
        require(
            len(inputs) == len(outputs),
            f"X has {len(inputs)} rows and y has {len(outputs)}. Pass as many of each.",
        )
        record = Record(
            inputs,
            outputs.reshape(len(outputs), -1),
            weights=row_weights(sample_weight, len(inputs)),
        )
        if groups is not None:
            require(
                np.shape(groups) == (len(record),),
                f"groups has the shape {np.shape(groups)}. Give one label for each row.",
            )
            groups = np.unique(np.asarray(groups), return_inverse=True)[1]
        signals = column_names(table, y, "x")
        return self._fit(Dataset((record,), (), *signals, groups=groups, categories=categories))

    def predict(self, X: Any) -> Floats:
        """One row for each row of X; a flat array if there is one output."""
        model = self._fitted()
        inputs = self._inputs(X)
        self._warn_far_outside(inputs)
        return model.predict(inputs)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The lower and upper ends around `predict`. It needs `calibrate` first."""
        return self._around(self.predict(X), level, 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2 over the rows that have their outputs and the inputs that the model reads."""
        (record,) = self._records(X, y)
        self._warn_far_outside(record.inputs)
        parts = compare(self.model_, [record], 0)
        require(parts, "Every row lacks a value that the model needs. Fill its empty cells.")
        weights = row_weights(sample_weight, len(record))
        weights = None if weights is None else weights[parts[0].rows]
        return float(r2_score(parts[0].measured, parts[0].predicted, sample_weight=weights))

    def _records(self, X: Any, y: Any) -> tuple[Record, ...]:
        model = self._fitted()
        return (self._measured(model, self._inputs(X), y),)

    def _inputs(self, X: Any) -> Floats:
        if not (model := self._fitted()).categories:
            return np.asarray(validate_data(self, X, reset=False, **_CELLS))
        require(hasattr(X, "columns"), "The model reads a column of text. Pass a DataFrame.")
        return model.table_inputs(validate_data(self, X, skip_check_array=True, reset=False))


@dataclass(repr=False, eq=False)
class NarxRegressor(_Regressor):
    """A dynamic model: y(k) = f(past inputs, past outputs). Rows are evenly spaced samples.

    X is the inputs, or None if there are none, and y the outputs. Lists of arrays are several
    records, and NaN is a gap. A DatetimeIndex or TimedeltaIndex is the clock, by which the rows
    are put on an even grid. The parameters and attributes are `NetworkRegressor`'s, and:

    Parameters
    ----------
    max_lag : an upper bound on the lags that are searched
    input_lags, output_lags : fixed lags: 3 is lags 1 to 3, [0, 4] those lags for every signal,
        and [[1], [2, 5], None] gives each signal its own or leaves it open
    states : the number of hidden states; 0 is a model of lags only
    error : what the search minimises, "one_step" or "free_run"
    horizon : the rows after which a free run in training restarts from measured outputs
    sample_time : for the saved model and its exports; by default the index's step, in seconds
    """

    _: KW_ONLY
    max_lag: int | None = None
    input_lags: Any = None
    output_lags: Any = None
    states: int | None = None
    error: str | None = None
    horizon: int | None = None
    sample_time: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The first record gives the names, by which DataFrames among the others are matched."""
        require(y is not None, "A fit needs the measured outputs. Pass y.")
        pairs = record_pairs(X, y)
        input_names, output_names = column_names(*pairs[0], "u")
        names = input_names, output_names
        # Only names that the caller gave bind later frames.
        self._names = [
            each if each == own_names(side) else ()
            for each, side in zip(names, pairs[0], strict=True)
        ]
        weights = record_pairs(y, sample_weight) if is_several(y) else [(y, sample_weight)]
        timed = []
        for pair, (_, given) in zip(pairs, weights, strict=True):
            self._check_names(*pair)
            inputs, outputs = as_record(*pair, *names)
            record = Record(inputs, outputs, weights=row_weights(given, len(outputs)))
            timed.append((record, index_clock(*pair)))
        require(
            self.max_lag is None or isinstance(self.max_lag, numbers.Integral),
            f"max_lag must be a whole number, not {self.max_lag!r}.",
        )
        dynamics = Dynamics(
            signal_lags(self.input_lags, len(input_names), "input_lags", 0),
            signal_lags(self.output_lags, len(output_names), "output_lags", 1),
            self.max_lag and int(self.max_lag),
            sample_time=self.sample_time,
        )
        longest_lag = max(dynamics.max_lag or dynamics.default_max_lag, dynamics.longest_fixed_lag)
        series = on_one_grid(timed, [], longest_lag)
        dynamics = replace(dynamics, sample_time=self.sample_time or series.step)
        dataset = Dataset(series.records, (), *names, dynamics, notes=tuple(series.notes))
        self._fit(dataset, {"error": self.error, "horizon": self.horizon}, states=self.states)
        self.n_features_in_, self._step = len(input_names), series.step or self.sample_time
        self.__dict__.pop("feature_names_in_", None)
        if self._names[0]:
            self.feature_names_in_ = np.array(input_names, dtype=object)
        # A score leaves out the same rows whatever lags the search chose.
        self.warmup_ = self._warmup
        return self

    def predict(self, X: Any, y: Any = None, steps: int = 1) -> Any:
        """Predict `steps` ahead of the measured y. Without y, run free from the training means."""
        if is_several(X) or is_several(y):
            return [self.predict(*pair, steps) for pair in record_pairs(X, y)]
        predicted = self._model_for(X, y).predict(X, y, steps)
        self._warn_far_outside(X, _finite(predicted) if y is None else y)
        return predicted

    def predict_interval(self, X: Any, y: Any, steps: int = 1, level: float = 0.9) -> Any:
        """The lower and upper ends around `predict`. It needs `calibrate` first."""
        require(y is not None, "This needs the measured y. Pass it, or call simulate_interval.")
        if is_several(X) or is_several(y):
            return [self.predict_interval(*pair, steps, level) for pair in record_pairs(X, y)]
        return self._around(self.predict(X, y, steps), level, steps)

    def simulate(self, X: Any, y_start: Any) -> Any:
        """Run free: one row for each row of X, of which the first repeat `y_start`.

        That needs `model_.max_lag` rows or more. With no inputs, X is the number of rows.
        """
        if is_several(X) or is_several(y_start):
            return [self.simulate(*pair) for pair in record_pairs(X, y_start)]
        run = self._model_for(X, y_start).simulate(X, y_start)
        self._warn_far_outside(X, _finite(run))
        return run

    def simulate_interval(self, X: Any, y_start: Any, level: float = 0.9) -> Any:
        """The lower and upper ends around `simulate`. It needs `calibrate` first."""
        if is_several(X) or is_several(y_start):
            return [self.simulate_interval(*pair, level) for pair in record_pairs(X, y_start)]
        return self._around(self.simulate(X, y_start), level, None, len(y_start))

    def score(self, X: Any, y: Any) -> float:
        """R2 of the free run from each record's first `warmup_` outputs, which are not scored."""
        measured, simulated = [], []
        model = self._fitted()
        for record in self._records(X, y):
            run, running = model.simulate_across_gaps(record.inputs, record.outputs, self.warmup_)
            scored = running & np.isfinite(record.outputs).all(axis=1)
            measured.append(record.outputs[scored])
            simulated.append(run[scored])
        require(
            sum(map(len, measured)) > 1,
            f"Too few rows to score after the warm-up of {self.warmup_}. Give longer records, or "
            "lower max_lag.",
        )
        runs = np.concatenate(simulated)
        if not np.isfinite(runs).all():
            return -np.inf
        return float(r2_score(np.concatenate(measured), runs))

    def _records(self, X: Any, y: Any) -> tuple[Record, ...]:
        records = []
        for pair in record_pairs(X, y):
            own = self._measured(model := self._model_for(*pair), *pair)
            records.append(clocked.samples(model, own.inputs, own.outputs, index_clock(*pair))[0])
        return tuple(records)

    def _check_names(self, X: Any, y: Any) -> None:
        refuse_other_names(X, self._names[0], "inputs")
        refuse_other_names(y, self._names[1], "outputs")

    def _model_for(self, X: Any, y: Any) -> Model:
        """The model, with its step in the index's seconds whatever unit `sample_time` had."""
        model = self._fitted()
        self._check_names(X, y)
        return replace(model, sample_time=self._step) if self._step != model.sample_time else model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        return tags


class _Text(str):
    """Text that a prompt or a notebook shows as lines, and not as a quoted string."""

    def __repr__(self) -> str:
        return str(self)


def _progress() -> Listener:
    due = 0.0

    def write(run: Run) -> None:
        nonlocal due
        if time.monotonic() >= due:
            print(f"Searching: {run.progress:.0%}, error {run.curve[-1].error:.4g}", flush=True)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    return write


def _finite(run: Floats) -> Floats:
    """A run that diverged still counts as far out."""
    return np.nan_to_num(run, nan=np.nan)


def _seed(random_state: Any) -> int | None:
    """An integer is the command line's `seed`. None leaves NumPy's global generator alone."""
    if random_state is None or isinstance(random_state, numbers.Integral):
        return None if random_state is None else int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))
