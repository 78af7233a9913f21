"""Runs a sweep on two local Ray nodes and an MLflow server. `test_launchers.py` isolates it."""

import os
import subprocess
import sys
from pathlib import Path

from tests.cli.support import NEUROEVO, mlflow_server

# Loaded as a plugin: a worker notes its node, and waits until the other node has a job too.
# One worker dies between two seeds, and Ray then repeats its job.
NOTE_NODE = """
import os, sys, time
from pathlib import Path
if "ray" in sys.modules and sys.modules["ray"].is_initialized():
    here = Path(__file__).parent
    (here / f"node-{sys.modules['ray'].get_runtime_context().get_node_id()}").touch()
    for _ in range(1200):
        if len(list(here.glob("node-*"))) < 2:
            time.sleep(0.1)

    from neuroevo.cli import job
    run_tracked = job.run_tracked

    def run_or_die(setup, seed, *rest):
        if (setup.tags["algorithm"], seed) == ("de", 1) and not (here / "died").exists():
            (here / "died").touch()
            os._exit(1)
        return run_tracked(setup, seed, *rest)

    job.run_tracked = run_or_die
"""


def main(sweep):
    interfaces = subprocess.check_output(["ip", "-o", "link", "show", "up"], text=True)
    assert len(interfaces.splitlines()) == 1 and " lo:" in interfaces, "the network is not private"
    from ray.cluster_utils import Cluster

    Path("note_node.py").write_text(NOTE_NODE)
    node = {"num_cpus": 1, "object_store_memory": 100_000_000}
    with mlflow_server(Path("server").absolute()) as uri:
        cluster = Cluster()
        try:
            cluster.add_node(include_dashboard=False, **node)
            cluster.add_node(**node)
            launcher = ["hydra/launcher=ray_cluster", "--plugin", "note_node.py"]
            launcher.append(f"hydra.launcher.ray.init.address={cluster.address}")
            environment = os.environ | {"MLFLOW_TRACKING_URI": uri}
            return subprocess.run([*NEUROEVO, *sweep, *launcher], env=environment).returncode
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
