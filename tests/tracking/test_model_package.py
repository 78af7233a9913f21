import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neuroevo.tracking import prepare_environment
from neuroevo.tracking.model_package import write_model_package
from tests.models import HOSTILE, random_model, random_record, with_category


def packaged(model, folder):
    prepare_environment()
    folder.mkdir(exist_ok=True)
    model.save(folder / "model.json")
    return write_model_package(folder)


def loaded(package):
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(str(package))


def with_whole_numbers(model):
    """The model as if its first input had been whole numbers, and such a frame."""
    model.scaling.lowest[0], model.scaling.highest[0] = 0, 4
    names = model.input_names + model.output_names
    frame = pd.DataFrame(np.hstack(random_record(model)), columns=names)
    frame[names[0]] = np.arange(len(frame)) % 5
    return frame


def test_two_packages_in_one_process_each_answer_as_their_model(tmp_path):
    static = random_model(inputs=HOSTILE[:-1], outputs=HOSTILE[-1:])
    dynamic = random_model(lags=[[0], [2], [1, 2]], seed=3)
    table, series = with_whole_numbers(static), with_whole_numbers(dynamic)
    first = loaded(packaged(static, tmp_path / "static"))
    second = loaded(packaged(dynamic, tmp_path / "dynamic"))

    assert first.metadata.signature.inputs.input_names() == list(static.input_names)
    answer = first.predict(table[list(static.input_names[::-1])])
    np.testing.assert_allclose(answer[HOSTILE[-1]], static.predict(table))
    np.testing.assert_allclose(second.predict(series)["y"], dynamic.predict(series, series))
    run = second.predict(series, params={"simulate": True, "warmup": 5})
    np.testing.assert_allclose(run["y"], dynamic.simulate(series, series["y"][:5]))
    assert {path.name for path in (tmp_path / "dynamic").iterdir()} == {
        "model.json",
        "mlflow_model",
    }
    assert "neuroevo" not in (tmp_path / "static/mlflow_model/requirements.txt").read_text()


def test_a_package_takes_labels_and_keeps_hidden_states(tmp_path):
    model = with_category(lags=[[0]] * 5 + [[]], states=2, innovation_lags=[1], warmup=6)
    inputs, outputs = random_record(model)
    frame = pd.DataFrame({"u": inputs[:, 0], "v": inputs[:, 4], "y": outputs[:, 0]})
    frame["grade"] = np.array(["A", "B", "C"])[inputs[:, 1:4].argmax(axis=1)]
    package = loaded(packaged(model, tmp_path))
    np.testing.assert_allclose(package.predict(frame)["y"], model.predict(inputs, outputs))
    run = package.predict(frame, params={"simulate": True})
    np.testing.assert_allclose(run, model.simulate(inputs, outputs[:6]))


@pytest.mark.slow
def test_the_package_is_served_on_loopback(tmp_path):
    model = random_model(lags=[[0], [2], [1, 2]])
    frame, package = with_whole_numbers(model), packaged(model, tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", str(package)]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    rows = frame.to_dict("records")
    for row in rows[2:]:
        row["y"] = None
    body = json.dumps({"dataframe_records": rows, "params": {"simulate": True}}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"PATH": path}, start_new_session=True
    ) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.3)
            answer = json.load(direct.open(request, timeout=120))
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    served = [row["y"] for row in answer["predictions"]]
    np.testing.assert_allclose(served, model.simulate(frame, frame["y"][:2]))
