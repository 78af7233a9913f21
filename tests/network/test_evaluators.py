"""Loss, outputs, gradient and Jacobian against the plain reference and finite differences."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from neuroevo import use_threads
from neuroevo.network import row_evaluator
from neuroevo.network.free_run_evaluator import Steps, trajectory
from neuroevo.network.layout import ACTIVATIONS
from neuroevo.network.row_evaluator import row_outputs
from tests import reference
from tests.network.cases import Series, Table

TOLERANCES = {np.float32: 2e-5, np.float64: 1e-12}
# Finite differences are no better than this.
DIFFERENCE_TOLERANCE = 1e-7


def assert_close(actual, expected, tolerance):
    scale = max(1.0, np.abs(expected).max(initial=0))
    assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


def check_loss(case):
    expected = [np.sum(case.errors(*one) ** 2) for one in zip(case.weights, case.mask, strict=True)]
    for dtype, tolerance in TOLERANCES.items():
        assert_close(case.evaluator(dtype).squared_errors(*case.population), expected, tolerance)


def check_outputs(case):
    network = case.layout, case.weights[0], case.mask[0]
    if isinstance(case, Table):
        actual = row_outputs(*network, case.x, case.slopes)
    else:
        actual = trajectory(*network, case.evaluator().wiring, case.steps)
    assert_close(actual, case.outputs(*network[1:]), TOLERANCES[np.float64])


def check_derivatives(case):
    """Of the last individual, whose results would show anything left over from the others."""
    weights, mask, live = case.weights[-1], case.mask[-1], case.layout.live(case.mask)
    errors = case.errors(weights, mask)
    jacobian = reference.jacobian(functools.partial(case.errors, mask=mask), weights)
    assert not jacobian[:, ~live[-1]].any()
    for dtype, tolerance in TOLERANCES.items():
        losses, gradients = case.evaluator(dtype).gradients(*case.population)
        assert_close(losses[-1], errors @ errors, tolerance)
        assert_close(gradients[-1], 2 * errors @ jacobian, max(tolerance, DIFFERENCE_TOLERANCE))
        assert not gradients[~live].any()
    joined = np.column_stack([jacobian[:, live[-1]], errors])
    gram = case.evaluator().grams(*case.population, live)[-1]
    assert_close(gram, joined.T @ joined, DIFFERENCE_TOLERANCE)


def check_all(case):
    check_loss(case)
    check_outputs(case)
    check_derivatives(case)


both_kinds = pytest.mark.parametrize("kind", [Table, Series])


@both_kinds
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_each_activation(kind, activation):
    check_all(kind([activation] * 2))


@pytest.mark.parametrize("outputs", [1, 3])
def test_many_linear_units_among_others(outputs):
    check_all(Table(("linear", "tanh") * 6, outputs=outputs, size=5, density=0.8))


@both_kinds
@pytest.mark.parametrize("activations", [ACTIVATIONS, ()], ids=["nothing on", "no units"])
def test_a_network_of_only_output_biases(kind, activations):
    check_all(kind(activations, density=0))


@both_kinds
def test_units_with_only_a_bias(kind):
    case = kind(density=0, rows=9)
    case.layout.switches(case.mask).units[...] = True
    check_all(case)


@pytest.mark.parametrize(
    "options",
    [
        {"outputs": 3, "density": 0.7},
        {"inputs": 0},
        {"rows": 1},
        {"rows": 4097},
        {"inputs": 41},
        {"weighted": True},
        {"outputs": 3, "gated": True, "density": 0.7},
    ],
    ids=str,
)
def test_tables(options):
    check_all(Table(**options))


@pytest.mark.parametrize(
    "options",
    [
        {"restart_share": 0.2},
        {"restart_share": 1.0},
        {"scored_share": 0.5},
        {"scored_share": 0.0},
        {"mixed": True},
        {"weighted": True, "scored_share": 0.8},
        {"observed_share": 0.5},
        {"observed_share": 1.0, "innovation_lags": (1, 4)},
        {"innovation_lags": (1,)},
        {"states": 1, "output_lags": ((),)},
        {"states": 3, "observed_share": 0.3, "innovation_lags": (1,), "restart_share": 0.1},
        {"states": 2, "output_lags": ((1,), (2,)), "gated": True, "density": 0.8, "size": 5},
        {"fixed_terms": True},
        {"input_lags": ()},
        {"output_lags": ((),)},
        {"input_lags": (), "output_lags": ((),)},
        {"output_lags": ((4, 8, 35),), "rows": 75},
        {"input_lags": ((1,), (2, 5)), "output_lags": ((1, 2), (1,)), "mixed": True},
    ],
    ids=str,
)
def test_series(options):
    check_all(Series(("tanh", "product"), **options))


def test_a_run_passes_through_outputs_that_were_not_measured():
    case = Series(("tanh",), states=2, innovation_lags=(1,), observed_share=0.7, size=3)
    case.steps.observed[10:14] = case.steps.scored[10:14] = 0
    case.signals[case.steps.rows[10:14], -1] = np.nan
    check_all(case)


def test_a_free_run_may_visit_rows_again():
    case = Series(("tanh",))
    rows = np.concatenate([np.arange(20, 40), np.arange(3, 30)])
    case.steps = Steps(rows, np.diff(rows, prepend=0) != 1, 1.0 * (np.arange(len(rows)) > 4))
    check_all(case)


@both_kinds
def test_a_jacobian_of_many_blocks(kind, monkeypatch):
    monkeypatch.setattr(row_evaluator, "BLOCK_VALUES", 1)
    check_derivatives(kind(("tanh",), rows=700))
    check_derivatives(Series(("tanh",), 300, states=2, innovation_lags=(2,), observed_share=0.5))


@pytest.mark.parametrize("case", [Table(rows=70), Table(rows=300), Series(restart_share=0.2)])
def test_a_jacobian_of_many_parts(case, monkeypatch):
    monkeypatch.setattr("neuroevo.network.evaluator.JACOBIAN_PARTS_FROM_SECONDS", (0, 0, 0))
    check_derivatives(case)


def test_a_free_run_of_several_parts():
    case = Series(("tanh",), 4200, input_lags=(), output_lags=((2,),), restart_share=0.002)
    assert len(case.evaluator().parts) == 2
    check_all(case)


@pytest.mark.parametrize("restart_share", [0.02, 0.05, 0.3])
def test_one_network_runs_its_stretches_side_by_side(restart_share):
    options = {"output_lags": ((1, 3), (2,)), "scored_share": 0.7, "fixed_terms": True}
    check_all(Series(rows=150, size=1, restart_share=restart_share, **options))


@pytest.mark.parametrize("size", [1, 3])
def test_few_networks_of_many_units(size):
    activations = ("tanh", "linear") * 3 + ("tanh",) * 17 + ("product",)
    check_all(Series(activations, rows=5, output_lags=((1,), (2,)), size=size, density=0.9))


@pytest.mark.parametrize("size", [2, 7, 17, 33, 65, 100])
def test_each_lane_of_a_free_run_has_its_own_mask(size):
    check_loss(Series(rows=8, size=size, density=0.6))


activations = st.lists(st.sampled_from(ACTIVATIONS), max_size=3)
common = {"size": st.integers(1, 4), "density": st.floats(0.3, 1), "seed": st.integers(0, 999)}
seeded = functools.partial(settings, derandomize=True, deadline=None, database=None)


def lag_lists(lowest, fewest):
    lags = st.lists(st.integers(lowest, 9), max_size=2, unique=True)
    return st.lists(lags, min_size=fewest, max_size=2)


@seeded(max_examples=60)
@given(
    st.builds(
        Table, activations, st.integers(1, 200), st.integers(0, 9), st.integers(1, 3), **common
    )
)
def test_any_table(case):
    check_all(case)


@seeded(max_examples=40)
@given(
    st.builds(
        Series,
        activations,
        st.integers(1, 70),
        lag_lists(0, 0),
        lag_lists(1, 1),
        restart_share=st.floats(0, 0.3),
        scored_share=st.floats(0.5, 1),
        mixed=st.booleans(),
        fixed_terms=st.booleans(),
        states=st.integers(0, 3),
        innovation_lags=st.sampled_from([(), (1,), (1, 3)]),
        observed_share=st.sampled_from([0, 0.4, 1]),
        weighted=st.booleans(),
        gated=st.booleans(),
        **common,
    )
)
def test_any_series(case):
    check_all(case)


@both_kinds
def test_weights_that_are_switched_off_are_never_read(kind):
    case = kind(size=3, density=0.5)
    evaluator = case.evaluator()
    expected = evaluator.squared_errors(*case.population)
    on, connections, _ = case.layout.switches(case.mask)
    parts = case.layout.split(case.weights)
    parts.inputs[~connections] = parts.gains[~on] = parts.biases[~on] = np.nan
    assert_array_equal(evaluator.squared_errors(*case.population), expected)


@both_kinds
def test_an_empty_population_has_no_losses(kind):
    case = kind(size=0)
    assert case.evaluator().squared_errors(*case.population).shape == (0,)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_a_diverging_run_scores_infinity_and_spares_its_neighbours(dtype):
    case = Series(("linear", "sinusoid"), rows=600, size=3)
    evaluator = case.evaluator(dtype)
    stable = evaluator.squared_errors(*case.population)
    case.weights[1] = 3.0
    for losses in (
        evaluator.squared_errors(*case.population),
        evaluator.gradients(*case.population)[0],
    ):
        assert_allclose(losses, [stable[0], np.inf, stable[2]], rtol=TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_product_units_take_any_input(dtype):
    case = Table(("product",), rows=8, inputs=1, size=20)
    case.x[:, 0] = [0, -0.0, -1, -1 / case.slopes[0], -1e30, 1e30, 1e-40, 5]
    case.layout.split(case.weights).inputs[...] *= 100
    losses, gradients = case.evaluator(dtype).gradients(*case.population)
    assert np.isfinite(losses).all() and np.isfinite(gradients).all()


def test_a_product_unit_has_no_slope_where_it_is_clipped():
    case = Series(("product",), restart_share=1.0)
    case.steps.restarts[1::2] = False
    case.signals *= 20
    case.fixed[::3] = -30.0
    case.layout.split(case.weights).inputs[...] = 0.1
    check_derivatives(case)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("rows", [5, 9000])
@pytest.mark.parametrize("threads", [1, 3])
def test_only_networks_above_their_ceiling_are_given_up(dtype, rows, threads):
    case = Table(rows=rows, size=24, density=0.8)
    evaluator = case.evaluator(dtype)
    exact = evaluator.squared_errors(*case.population)
    shares = np.tile([0, 0.3, 1 - 1e-9, 1 + 1e-12, 2, np.inf], 4)
    with use_threads(threads):
        found = evaluator.squared_errors_below(*case.population, exact * shares)
    assert_array_equal(found, np.where(shares < 1, np.inf, exact))
