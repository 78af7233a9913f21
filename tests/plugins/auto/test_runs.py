"""The default recipe as a run: its budgets, checkpoints, files, and the parts that one can swap."""

import io
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest

from neuroevo import NeuroevoError, load, use_threads
from neuroevo.fit import Interrupted, fit
from neuroevo.search.budget import Meter
from neuroevo.tasks.plan import plan_from_arguments
from tests.plants import noise, noisy_series, resonant, saturating, series
from tests.searching import table


def plan(effort=0.1, **arguments):
    settings = {"auto": {"effort": effort}} | arguments.pop("settings", {})
    return plan_from_arguments("auto", settings=settings, **arguments)


@cache
def usual():
    """The fit that the others are compared with, and its checkpoints."""
    saved = []
    return fit(noisy_series(), plan(), 0, [lambda run: saved.append(pickle.dumps(run))]), saved


def two_outputs():
    u = noise(150)
    y = np.column_stack([saturating(u), resonant(u)]) + 0.02 * noise((150, 2), 1)
    return series(u, y, max_lag=3)


def model_of(finished):
    return finished.outcome.solution.encode()


def assert_usable(finished):
    assert np.isfinite(finished.result["train_rmse"])
    assert finished.outcome.by_size[-1].model is finished.outcome.solution


DATA = {"series": noisy_series, "table": table, "two outputs": two_outputs}


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("evaluations", [1, 2, 7, 60, 700, 3000])
def test_a_limit_on_evaluations_is_kept_however_small(evaluations, data):
    finished = fit(DATA[data](), plan(1, evaluations=evaluations), 0)
    assert finished.result["evaluations"] <= evaluations
    assert finished.result["stop_reason"] == "evaluations"
    assert_usable(finished)


@pytest.mark.parametrize("data", ["series", "two outputs"])
def test_few_evaluations_are_not_all_spent_on_linear_models(data):
    searches = 1 if data == "series" else 3
    assert fit(DATA[data](), plan(1, evaluations=4000 * searches), 0).outcome.solution.n_nodes


@pytest.mark.parametrize("data", ["table", "two outputs"])
@pytest.mark.parametrize("generations", [0, 1, 3])
def test_a_limit_on_generations_is_kept(generations, data):
    finished = fit(DATA[data](), plan(1, generations=generations), 0)
    assert finished.result["generations"] == generations
    assert finished.result["stop_reason"] == "generations"
    assert any("cut short" in note for note in finished.notes) or generations
    assert_usable(finished)


@pytest.mark.parametrize("data", DATA)
def test_no_time_at_all_still_gives_a_model(data):
    finished = fit(DATA[data](), plan(1, seconds=0), 0)
    assert finished.result["stop_reason"] == "seconds"
    assert_usable(finished)


def test_a_limit_in_seconds_leaves_time_for_the_last_training(monkeypatch):
    monkeypatch.setattr(Meter, "seconds", property(lambda meter: float(meter.generations)))
    finished = fit(table(), plan(100, seconds=8), 0)
    assert finished.result["stop_reason"] == "seconds" and finished.result["seconds"] <= 8
    assert not any("cut short" in note for note in finished.notes)


def test_a_target_stops_the_run_at_that_validation_error():
    finished = fit(noisy_series(), plan(1, target=0.1), 0)
    assert finished.result["stop_reason"] == "target"
    assert finished.curve[-1].error <= 0.1 < finished.curve[-2].error
    assert finished.result["validation_rmse"] <= 0.1


def test_more_effort_is_more_work_and_a_run_ends_by_itself():
    less, more = fit(noisy_series(), plan(0.03), 0).result, usual()[0].result
    assert less["evaluations"] < more["evaluations"]
    assert less["stop_reason"] == more["stop_reason"] == "work"
    with pytest.raises(NeuroevoError, match="effort must be positive"):
        plan(0)


@pytest.mark.parametrize("data", ["table", "two outputs"])
def test_ctrl_c_in_the_middle_of_a_generation_keeps_the_best_so_far(data, monkeypatch):
    def arm(run):
        if run.meter.generations == 2:
            monkeypatch.setattr(Meter, "map", press)

    def press(*_):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        fit(DATA[data](), plan(1), 0, [arm])
    assert caught.value.fit.result["stop_reason"] == "interrupted"
    assert any("cut short" in note for note in caught.value.fit.notes)
    assert_usable(caught.value.fit)


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_a_checkpoint_continues_to_the_same_model(share):
    whole, saved = usual()
    checkpoint = pickle.loads(saved[int(share * len(saved))])
    resumed = fit(noisy_series(), plan(), 0, checkpoint=checkpoint)
    assert model_of(resumed) == model_of(whole)
    assert resumed.result["evaluations"] == whole.result["evaluations"]


def test_a_seed_gives_one_model_on_any_number_of_threads_and_another_seed_another():
    for threads in (1, 2):
        with use_threads(threads):
            assert model_of(fit(noisy_series(), plan(), 0)) == model_of(usual()[0])
    assert model_of(fit(noisy_series(), plan(), 1)) != model_of(usual()[0])


def test_sizes_csv_lists_ever_larger_and_better_models_up_to_the_answer(tmp_path):
    finished = usual()[0]
    files = plan().task(noisy_series()).files(finished.outcome)
    sizes = pd.read_csv(io.BytesIO(files["sizes.csv"]))
    assert len(sizes) > 2 and set(sizes.judged_on) == {"validation"}
    assert (np.diff(sizes.n_parameters) > 0).all() and (np.diff(sizes.rmse) <= 0).all()
    assert files[sizes.file.iloc[-1]] == files["model.json"]
    for size, name in zip(sizes.n_parameters, sizes.file, strict=True):
        (tmp_path / "model.json").write_bytes(files[name])
        assert load(tmp_path / "model.json").n_parameters == size


@pytest.mark.parametrize("seed", range(4))
def test_the_answer_never_validates_worse_than_the_linear_model_or_the_mean(seed):
    u = noise(120, seed)
    y = 0.3 * seed * saturating(u) + noise(120, seed + 10)
    result = fit(series(u, y), plan(0.05), seed).result
    baselines = result["validation_linear_rmse"], result["validation_mean_rmse"]
    assert result["validation_rmse"] <= min(baselines)


@pytest.mark.parametrize(
    "change",
    [
        {"population": 5},
        {"operators": {"selection": "selTournament"}},
        {"operators": {"mates": "selTournament"}},
        {"operators": {"topology_jump": "jpso"}},
        {"operators": {"topology_jump": "prune"}},
        {"operators": {"mutation": "de_rand_1"}},
        {"operators": {"crossover": "cxUniform"}},
        {"operators": {"local_search": "backprop"}},
    ],
    ids=str,
)
def test_any_part_can_be_swapped_and_that_changes_the_model(change):
    finished = fit(noisy_series(), plan(**change), 0)
    assert model_of(finished) != model_of(usual()[0])
    assert finished.result["validation_rmse"] <= finished.result["validation_linear_rmse"]
    assert finished.result["train_free_run_rmse"] < 0.32  # the best linear model's, at the worst


@pytest.mark.parametrize("slot", [slot.name for slot in plan().recipe.slots])
def test_any_slot_can_be_emptied_for_an_ablation(slot):
    assert_usable(fit(table(), plan(0.02, operators={slot: "none"}), 0))
