"""`neuroevo ui`, and a visit to it in a real browser."""

import signal
import socket
import subprocess
from urllib.parse import urlparse

import pytest

from tests.cli.support import NEUROEVO, QUICK, answers, runs, started, wait_until

# The last points of the lines in the chart of best_error.
ENDS_OF_CURVES = """
const cards = [...document.querySelectorAll('[data-testid=experiment-view-compare-runs-card]')];
const card = cards.find(each => each.innerText.includes('best_error'));
return card?.querySelector('.js-plotly-plot')?.data?.map(line => line.y.at(-1)) ?? [];
"""


def test_a_port_that_is_taken_is_refused(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = command(f"ui --port {taken.getsockname()[1]}")
    assert status == 1 and "is taken" in err


@pytest.mark.slow
def test_a_visitor_filters_overlays_curves_and_opens_a_figure(command, browser):
    command(f"-m {QUICK} algorithm=de,pso repeats=2")
    swarms = [run for run in runs() if run.data.tags["algorithm"] == "pso"]
    command(f"figures {swarms[0].info.run_id}")

    def found(xpath):
        return wait_until(lambda: browser.find_elements("xpath", xpath))[0]

    def text():
        return browser.find_element("tag name", "body").text

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started([*NEUROEVO, "ui", "--port", "0"], **streams) as ui:
        address = next(line for line in ui.stdout if line.startswith("Open ")).split()[1]
        assert urlparse(address).hostname == "127.0.0.1"
        browser.get(address)
        wait_until(lambda: "4 matching runs" in text())
        assert "Model registry" in text()  # the GenAI view has no such link
        assert "test_rmse" in text()

        found("//*[@data-testid='search-box']").send_keys("tags.algorithm = 'pso'\n")
        wait_until(lambda: "2 matching runs" in text())
        assert "pso lin_lee seed 1" in text() and "de lin_lee" not in text()

        found("//label[.//input[@value='CHART']]").click()
        best = {round(run.data.metrics["best_error"], 6) for run in swarms}
        wait_until(lambda: {round(y, 6) for y in browser.execute_script(ENDS_OF_CURVES)} == best)

        found("//a[.='pso lin_lee seed 0']").click()
        found("//*[@role='tab'][contains(., 'Artifacts')]").click()
        found("//*[text()='figures']").click()
        found("//*[text()='convergence.png']").click()
        figure = found("//img[@alt='figures/convergence.png']")
        wait_until(lambda: figure.get_property("naturalWidth") > 500)

        ui.send_signal(signal.SIGINT)
        assert (ui.communicate(timeout=60)[1], ui.returncode) == ("", 0)
        wait_until(lambda: not answers(urlparse(address).port), 60)
