import pytest

from neuroevo import read_runs

SMALL = "problem=function problem.module=math problem.name=fsum problem.bounds=[[0,1],[0,1]]"
SMALL += " budget.generations=3 figures=false"


def test_a_variant_stands_beside_unchanged_baselines_and_equals_its_own_run(command):
    variants = "de[mutation=de_best_1,crossover.rate=0.2],de[mutation.factor=0.3]"
    assert command(f"-m algorithm=de,pso,{variants} {SMALL}").status == 0
    swept = read_runs()
    assert swept.algorithm.tolist() == [
        "de (mutation.factor=0.6)",
        "pso",
        "de[mutation=de_best_1]",
        "de (mutation.factor=0.3)",
    ]
    for at, alone in ((0, ""), (2, "mutation=de_best_1 crossover.rate=0.2")):
        command(f"algorithm=de {alone} {SMALL}")
        assert read_runs().error[0] == swept.error[at]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("algorithm=de,lm[mutation.factor=1]", "no setting 'factor'"),
        ("algorithm=de,de[mutation=zzz]", "Unknown mutation"),
        ("algorithm=de,de[seed=3]", "cannot hold seed=3"),
        ("algorithm=de,de[algorithm.name=ga]", "algorithm.name"),
        ("algorithm=de,de[budget.evaluations=9] budget.evaluations=50", "set both"),
        ("algorithm=de,de[budget.evaluations=9] experiment=demo", "replaces a setting"),
    ],
)
def test_a_variant_that_would_not_run_as_written_is_refused(command, words, message):
    status, _, err = command(f"-m {words}")
    assert status != 0 and message in err


def test_the_ablation_experiment_leaves_out_each_operator_of_auto(command):
    assert command("-m experiment=evolution repeats=1 budget.evaluations=200").status == 0
    runs = read_runs()
    assert (runs.status == "FINISHED").all()
    assert runs.algorithm.nunique() == len(runs) == 11
    assert {"auto", "lm_restarts", "auto[crossover=none]"} < set(runs.algorithm)
