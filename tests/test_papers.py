"""The configurations and commands that reproduce the two papers."""

import numpy as np
import pytest

from experiments.papers import ablations, memetic_de, runs, self_evolving
from neuroevo.search.recipe_files import options
from neuroevo.tasks.benchmarks import LinLee, NarendraLi, SlopeStability, Wavelet

PROBLEMS = {"wavelet": Wavelet, "narendra_li": NarendraLi, "slope": SlopeStability}


@pytest.mark.parametrize("method", memetic_de.PAPER)
def test_table_1_gives_no_more_than_the_error_of_table_2(method):
    table_1 = runs.config_file("experiment", "debp_paper")
    assert method in table_1["hydra"]["sweeper"]["params"]["algorithm"].split(",")
    done = runs.trials(LinLee().load(), method, [table_1], 5)
    assert np.median(runs.values(done, "test_mse")) <= memetic_de.PAPER[method][0]
    assert (done[0].result["n_parameters"], done[0].result["generations"]) == (85, 100)
    assert np.abs(done[0].model.weights).max() <= 1


def test_the_default_debp_meets_the_papers_error():
    assert np.median(runs.values(runs.trials(LinLee().load(), "debp", [], 3), "test_mse")) <= 0.0625


def test_each_baseline_has_the_papers_parameters_and_an_output_bias():
    # The paper's counts for all functions are too low for its own nodes.
    all_functions = {"wavelet": 63, "narendra_li": 132, "slope": 87}
    seen = {self_evolving.EQUATION_9}
    for problem, (_, networks) in self_evolving.PAPER.items():
        for name in networks.keys() - {self_evolving.EVOLVED, self_evolving.EQUATION_9}:
            change = {"network": runs.config_file("network", name), "budget": {"generations": 0}}
            (trial,) = runs.trials(PROBLEMS[problem]().load(), "bp", [change], 1)
            paper = all_functions[problem] if name.startswith("all") else networks[name][0]
            assert trial.result["n_parameters"] == paper + 1
            seen.add(name)
    assert seen == set(options("network"))


def test_equation_9_meets_the_papers_error_on_the_slopes():
    (trial,) = self_evolving.train(
        SlopeStability().load(), self_evolving.EQUATION_9, "levenberg_marquardt", 1
    )
    assert trial.result["test_nrmse"] <= 0.0257 and trial.result["n_parameters"] <= 12


@pytest.mark.parametrize("variant", ablations.VARIANTS)
def test_every_ablation_spends_the_same_evaluations(variant):
    changes = [ablations.ENDLESS, ablations.VARIANTS[variant], {"budget": {"evaluations": 8000}}]
    (trial,) = runs.trials(Wavelet().load(), "self_evolving", changes, 1)
    assert trial.result["evaluations"] == 8000


def test_the_first_papers_command_prints_its_table_and_draws_its_figures(tmp_path, capsys):
    memetic_de.main(["--seeds", "1", "--out", str(tmp_path)])
    assert "| `debp` | 0.0625 |" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.png"))) == 2


@pytest.mark.slow
def test_the_second_papers_command_prints_its_tables_and_draws_its_figures(tmp_path, capsys):
    self_evolving.main(["--seeds", "1", "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    for title in ("Table I:", "Table II:", "Table III:", "Tables IV and V:", "No companions"):
        assert title in printed
    assert len(list(tmp_path.glob("*.png"))) == 2
