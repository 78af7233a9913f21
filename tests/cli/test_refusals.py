"""What cannot work, or can have no effect, is refused in one line before any run is tracked."""

import pytest

from tests.cli.support import QUICK, runs


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("problem=slope network.states=2", "no order for states"),
        ("algorithm=lm network.states=33", "states must be"),
        ("algorithm=de mutation=restate", "restate would have no effect"),
        ("algorithm=lm mates=selTournament", "no choice of mates"),
        (
            "problem=function problem.module=math problem.name=fsum problem.bounds=[[0,1]]",
            "=portfolio",
        ),
        ("problem=bbob", "algorithm=portfolio"),
    ],
)
def test_it_is_refused_and_is_no_run(command, line, complaint):
    if "bbob" in line:
        pytest.importorskip("ioh")
    status, _, err = command(line)
    assert status == 1 and complaint in err and len(err.splitlines()) == 1
    assert not runs()


def test_a_setting_of_an_absent_operator_is_allowed_and_states_reach_the_run(command):
    assert command(f"{QUICK} algorithm.settings.restate.share=0.5 network.states=2").status == 0
    assert runs()[0].data.metrics["n_states"] == 2
