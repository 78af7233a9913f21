from pathlib import Path

import pytest

from neuroevo.cli import main
from neuroevo.network.export import export
from tests.models import random_model

MODEL = random_model(lags=[[0], [2], [1]])


@pytest.fixture(autouse=True)
def _saved_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.json")


def test_the_file_gives_the_format_and_the_functions_their_name():
    assert main(["export", "model.json", "-o", "2nd-tank.c"]) == 0
    assert "void model_2nd_tank_step(" in Path("2nd-tank.c").read_text()
    assert main(["export", "model.json", "--format", "onnx", "-o", "model.bin"]) == 0
    assert Path("model.bin").read_bytes() == export(MODEL, "onnx")


def test_the_equation_is_printed_by_default(capsys):
    assert main(["export", "model.json"]) == 0
    assert capsys.readouterr().out == export(MODEL, "equation").decode()


def test_float32_reports_its_difference_and_leaves_the_printed_code_whole(capsys):
    assert main(["export", "model.json", "--format", "c", "--precision", "float32"]) == 0
    printed = capsys.readouterr()
    assert printed.out == export(MODEL, "c", precision="float32").decode()
    assert "largest difference" in printed.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "c", "-o", "model.json"], "would destroy"),
        (["-o", "model.rs"], "names no format"),
        (["--precision", "float32"], "has no float32"),
        (["--format", "onnx"], "Give -o"),
        (["-o", "absent/model.c"], "absent/model.c"),
    ],
)
def test_a_mistake_gets_one_line(options, message, capsys):
    assert main(["export", "model.json", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["model.json"]
