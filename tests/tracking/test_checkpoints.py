"""A run that goes through a checkpoint file equals one that never stopped."""

import numpy as np
import pytest

from neuroevo.fit import Interrupted, fit
from neuroevo.search import registry
from neuroevo.tasks.plan import plan_for
from neuroevo.tracking.checkpoints import Checkpointer, load_checkpoint


def without_time(curve):
    return [(point.generation, point.evaluations, point.error) for point in curve]


@pytest.mark.parametrize("algorithm", ["de", "gabp", "jpso", "cmaes", "lshade", "self_evolving"])
def test_five_generations_a_checkpoint_and_five_more_equal_ten(algorithm, tmp_path):
    plan = plan_for(algorithm, {"budget": {"generations": 10}, "network": {"nodes": 2}})
    dataset, file = registry.build("lin_lee", {}, "problem").load(), tmp_path / "run.pickle"

    def stop_at_five(run):
        if run.meter.generations == 5:
            Checkpointer(file).save(run)
            raise KeyboardInterrupt

    with pytest.raises(Interrupted):
        fit(dataset, plan, 3, [stop_at_five])
    whole = fit(dataset, plan, 3)
    checkpoint = load_checkpoint(file)
    assert checkpoint.meter.generations == 5
    resumed = fit(dataset, plan, 3, checkpoint=checkpoint)
    assert without_time(resumed.curve) == without_time(whole.curve) and len(whole.curve) == 11
    np.testing.assert_array_equal(resumed.outcome.solution.weights, whole.outcome.solution.weights)


def test_a_run_that_cannot_be_pickled_goes_on_after_one_warning(tmp_path, capsys):
    checkpointer = Checkpointer(tmp_path / "run.pickle")
    for _ in range(2):
        checkpointer.save(lambda: None)
    assert capsys.readouterr().err.count("without checkpoints") == 1
    assert not list(tmp_path.iterdir())
