"""MLflow's pages without its assistant: all use of its server's and its pages' internals."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.tracking import database, store

if TYPE_CHECKING:
    from mlflow import MlflowClient

_VIEW = "neuroevo"
# MLflow's table shows no tag or metric until it is asked to, and cuts off an exponent or the end
# of a variant's name unless its column is wide. These are the widths in pixels.
_COLUMNS = {
    "attributes.`Run Name`": 230,
    "tags.`algorithm`": 175,
    "tags.`problem`": 115,
    "tags.`seed`": 60,
    "metrics.`best_value`": 190,
    "metrics.`log10_best_value`": 140,
    "metrics.`test_rmse`": 100,
    "metrics.`test_free_run_rmse`": 150,
    "metrics.`train_rmse`": 100,
    "metrics.`n_parameters`": 120,
}
_TABLE = {
    "selectedColumns": list(_COLUMNS),
    "columnOrder": list(_COLUMNS),
    "columnWidths": _COLUMNS,
    "runsHiddenMode": "SHOWALL",  # or a group's curve is the mean of only some of its runs
}
# The pages keep their state in the browser. Ours is set once, and the visitor may change it.
_HEAD = """<head><style>
[data-assistant-ui] { display: none !important }
pre { white-space: pre-wrap !important; overflow-wrap: anywhere }
</style><script>
for (const [key, value] of Object.entries(%s))
  if (!localStorage.getItem(`neuroevo.${key}`))
    for (const name of [key, `neuroevo.${key}`]) localStorage.setItem(name, JSON.stringify(value));
</script>"""


def runs_page(experiment: str) -> str:
    """The address of an experiment's table of runs, after the server's own."""
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning"


def shared_view(client: MlflowClient, experiment: str) -> str:
    """For a server that is not ours: the table with our columns, as a view that is stored there."""
    with store.store_errors(client.tracking_uri):
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{_VIEW}", json.dumps(_TABLE))
    return f"{runs_page(experiment)}&viewStateShareKey={_VIEW}"


def application(uri: str, experiment: str) -> Any:
    """The pages and their API, for a WSGI server.

    This is MLflow's Flask application. `mlflow server` wraps it in another, which adds the
    assistant, and any local user could set that up to run shell commands.
    """
    file = store.database_file(uri)
    os.environ |= {
        "_MLFLOW_SERVER_FILE_STORE": uri,  # it also turns on the checks of host and origin
        "_MLFLOW_SERVER_ARTIFACT_ROOT": str(
            file.parent / database.ARTIFACTS if file else database.ARTIFACTS
        ),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    if file and (served := file.parent / database.SERVED_ARTIFACTS).is_dir():
        os.environ["_MLFLOW_SERVER_SERVE_ARTIFACTS"] = "true"
        os.environ["_MLFLOW_SERVER_ARTIFACT_DESTINATION"] = served.as_uri()
    from mlflow.server import app

    scope = f"ExperimentPage-{json.dumps([experiment])}"
    state = {
        f"MLflowLocalStorage-1.1-{scope}-ReactComponentState": _TABLE,
        "mlflow.workflowType_v1": "machine_learning",
        "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True,
    }
    index = Path(str(app.static_folder), "index.html").read_text("utf-8")
    page = index.replace("<head>", _HEAD % json.dumps(state), 1)
    app.view_functions["serve"] = lambda: page
    return app
