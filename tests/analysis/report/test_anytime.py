"""Running times against values worked out on paper."""

import math

import numpy as np
import pytest

from neuroevo.analysis.curve import Curve
from neuroevo.analysis.report import anytime, anytime_tables
from neuroevo.analysis.report.study import build_study
from tests.analysis.report.made_up import run

pytestmark = pytest.mark.filterwarnings("error")


def study_of(histories, others=(), **options):
    """Each history is a problem, and the error after some evaluations."""
    runs, curves = [], {}
    for seed, (problem, history) in enumerate(histories):
        evaluations, errors = np.array(list(history.items()), float).T
        runs.append(run("de", None, seed, problem, metrics={"best_value": errors[-1]}))
        curves[runs[-1].run_id] = Curve(evaluations, evaluations, errors)
    return build_study([*runs, *others], **options), curves


def times(study, curves):
    records = anytime_tables.expected_running_times(study, curves).records
    return {each["target"]: (each["ert"], each["reached"]) for each in records}


INSTANCES = [
    ("bbob:f1_i1_d2", {10: 50, 100: 1.0, 400: 1e-9}),
    ("bbob:f1_i2_d2", {10: 5, 300: 0.05, 1000: 0.05}),
    ("bbob:f1_i3_d2", {10: 500, 600: 2}),
]


def test_the_expected_running_time_counts_the_whole_of_each_unsuccessful_run():
    found = times(*study_of(INSTANCES))
    assert found[10] == (pytest.approx((100 + 10 + 600) / 3), 3)
    assert found[1] == ((100 + 300 + 600) / 2, 2)
    assert found[0.1] == ((400 + 300 + 600) / 2, 2)
    assert found[1e-8] == (400 + 1000 + 600, 1)


def test_a_failed_run_costs_as_much_as_the_longest():
    crash = run("de", None, 9, "bbob:f1_i1_d2", "FAILED")
    assert times(*study_of(INSTANCES, [crash]))[1] == ((100 + 300 + 600 + 1000) / 2, 2)


def test_a_function_of_ones_own_takes_the_given_target_or_the_best_median():
    histories = [("f", {10: 3, 20: -1}), ("f", {10: 3, 50: -2}), ("f", {10: math.inf, 70: 0})]
    assert times(*study_of(histories)) == {-1: ((20 + 50 + 70) / 2, 2)}
    assert times(*study_of(histories, targets={None: -3.0})) == {-3: (math.inf, 0)}
    study, curves = study_of(histories)
    profile = anytime.profile(study.contests[0], curves)
    assert profile.targets[[0, -1]] == pytest.approx([3, -2])


def test_the_ecdf_is_the_share_of_pairs_of_a_run_and_one_of_51_targets():
    # The targets are 100, 63.1, 39.8, ... Of them 50 meets 2, 5 meets 7, 2 meets 9, 1 meets 11,
    # and 0.05 meets 17.
    study, curves = study_of(INSTANCES)
    shares = anytime.profile(study.contests[0], curves).ecdf("de", np.array([9, 10, 100, 399, 600]))
    assert shares * 3 * 51 == pytest.approx([0, 2 + 7, 11 + 7, 11 + 17, 51 + 17 + 9])


def test_functions_of_one_dimension_weigh_the_same_in_their_joint_ecdf():
    others = [("bbob:f2_i1_d2", {10: 0}), ("bbob:f2_i1_d3", {10: 0})]
    (joint,) = anytime.suite_profiles(*study_of(INSTANCES + others))
    assert joint.ecdf("de", np.array([10])) == pytest.approx([(9 / 153 + 1) / 2])
