"""Fixtures that tests of several packages use."""

import os
import shutil

import pytest

from neuroevo.tracking import prepare_environment

prepare_environment()


@pytest.fixture(autouse=True)
def _no_outside_store(monkeypatch):
    """Tests never write to the store of whoever runs them."""
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """An MLflow database to copy, as making one takes over a second."""
    from neuroevo.tracking.store import open_client

    file = tmp_path_factory.mktemp("empty_store") / "mlflow.db"
    open_client(f"sqlite:///{file}", create=True)
    return file


@pytest.fixture
def workspace(tmp_path, monkeypatch, empty_store):
    """The working directory, which holds only an empty store."""
    shutil.copy(empty_store, tmp_path / "mlflow.db")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def browser(tmp_path_factory):
    """Headless Chromium under selenium, which can reach loopback alone. Mark its tests slow."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--no-proxy-server",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
        "--window-size=1600,1000",
        f"--user-data-dir={tmp_path_factory.mktemp('chromium')}",
    ):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium refuses to start as root without it
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium
