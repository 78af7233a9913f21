"""Text columns and empty cells of a table, from the file to the prediction."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from neuroevo import NetworkRegressor
from neuroevo.cli import main
from neuroevo.common.errors import NeuroevoError
from neuroevo.tasks.table_problems import Regression

OFFSETS = {"a=1": 0, "B": 8, "C": -5}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"grade": rng.choice(list(OFFSETS), count), "x": rng.random(count)})
    return frame.assign(y=2 * frame.x + frame.grade.map(OFFSETS))


def loaded(frame, **settings):
    frame.to_csv("train.csv", index=False)
    return Regression(train="train.csv", outputs=["y"], **settings).load()


def fitted(frame):
    model = NetworkRegressor("lm", nodes=1, activations=["linear"], generations=20, random_state=0)
    return model.fit(frame.drop(columns="y"), frame.y)


@pytest.mark.parametrize("inputs", [None, ["grade", "x"]])
def test_a_text_column_becomes_an_indicator_for_each_label(inputs):
    frame = rows(60)
    frame.loc[3, "grade"] = None
    dataset = loaded(frame, inputs=inputs, holdout=0)
    assert dataset.input_names == ("grade=B", "grade=C", "grade=a=1", "x")
    assert dataset.categories == (("grade", ("B", "C", "a=1"), 0),)
    expected = pd.get_dummies(frame.grade).astype(float)
    expected.loc[3] = np.nan
    np.testing.assert_array_equal(dataset.train[0].inputs[:, :3], expected)


def test_a_label_that_training_never_met_is_empty_in_the_test_data():
    test = rows(30, seed=1)
    test.loc[4, "grade"] = "D"
    test[["x", "y", "grade"]].to_csv("test.csv", index=False)
    dataset = loaded(rows(60), test="test.csv")
    assert np.flatnonzero(~dataset.test[0].complete).tolist() == [4]
    assert any("holds 'D'" in note for note in dataset.notes)


def test_the_hold_out_leaves_every_label_to_train_on():
    frame = rows(100)
    frame.loc[:19, "grade"] = [f"rare {k}" for k in range(20)]
    assert loaded(frame).train[0].inputs.any(axis=0).all()


def test_runs_that_were_stored_without_categories_can_have_their_data_again():
    frame = rows(60)
    frame.loc[5, "x"] = np.nan
    expected = loaded(frame[["x", "y"]].dropna()).fingerprint()
    assert loaded(frame).fingerprint() != expected
    problem = Regression(train="train.csv", outputs=["y"])
    assert problem.load_complete_numbers().fingerprint() == expected


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_the_estimator_takes_labels_and_empty_cells(dtype):
    frame, test = rows(80).astype({"grade": dtype}), rows(20, seed=1)
    frame.loc[2, "x"] = frame.loc[3, "grade"] = np.nan
    estimator, inputs = fitted(frame), test[["grade", "x"]]
    assert list(estimator.feature_names_in_) == ["grade", "x"]
    np.testing.assert_allclose(estimator.predict(inputs), test.y, atol=1e-3)
    np.testing.assert_allclose(estimator.model_.predict(test), test.y, atol=1e-3)
    with pytest.raises(NeuroevoError, match="holds 'D'"):
        estimator.predict(inputs.assign(grade="D"))


def test_predict_reads_labels_and_answers_nan_for_another(capsys):
    fitted(rows(80)).save("model.json")
    test = rows(20, seed=1)
    test.loc[4, ["grade", "y"]] = "D", np.nan
    test.rename(columns={"grade": "kind"}).to_csv("test.csv", index=False)
    assert main(["predict", "model.json", "test.csv", "-o", "out.csv", "--map", "grade=kind"]) == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").y, test.y, atol=1e-3)
    assert "holds 'D'" in capsys.readouterr().err


def test_a_column_that_the_model_does_not_read_is_not_needed():
    model = fitted(rows(80)).model_
    mask = model.mask.copy()
    model.layout.switches(mask).connections[:, :3] = False
    (model := replace(model, mask=mask).pruned()).save("model.json")
    test = rows(20, seed=1)
    test[["x"]].to_csv("test.csv", index=False)
    assert main(["predict", "model.json", "test.csv", "-o", "out.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").y, model.predict(test))
    np.testing.assert_array_equal(model.predict(test[["x"]]), model.predict(test))
