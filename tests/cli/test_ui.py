"""`neuroevo ui`, and a visit to it in a real browser."""

import http.client
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlparse

import numpy as np
import pytest
from selenium.common import ElementNotInteractableException, StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

from tests.cli.support import NEUROEVO, answers, runs, started, wait_until

# The lines in the chart of best_error, without the bands around them.
CURVES = """
const cards = [...document.querySelectorAll('[data-testid=experiment-view-compare-runs-card]')];
const card = cards.find(each => each.innerText.includes('best_error'));
const lines = card?.querySelector('.js-plotly-plot')?.data ?? [];
return lines.filter(line => !line.fill).map(line => [...line.y]);
"""
IS_CUT_OFF = """
const within = [arguments[0], ...arguments[0].querySelectorAll('*')];
return within.some(each => each.clientWidth && each.scrollWidth > each.clientWidth);
"""


def test_a_port_that_is_taken_is_refused(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = command(f"ui --port {taken.getsockname()[1]}")
    assert status == 1 and "is taken" in err


def status_of(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status


@pytest.mark.slow
def test_a_visitor_reloads_goes_back_and_groups_and_finds_no_assistant(command, browser):
    Path("f.py").write_text("def bowl(x):\n    return ((x - 1) ** 2).sum()\n")
    bowl = "problem=function problem.file=f.py problem.name=bowl problem.bounds=[[-5,5],[-5,5]]"
    command(f"-m algorithm=de mutation.factor=0.5,0.9 {bowl} budget.generations=120")
    command("-m algorithm=ga,pso problem=lin_lee repeats=6 budget.generations=30")
    tiny, swarm = runs()[0], runs()[-1]
    command(f"figures {swarm.info.run_id}")

    def found(xpath):
        return wait_until(lambda: browser.find_elements("xpath", xpath), 60)[0]

    def click(xpath):
        """An element may exist while it is still unfolding, or being drawn again."""
        early = [ElementNotInteractableException, StaleElementReferenceException]
        patient = WebDriverWait(browser, 60, ignored_exceptions=early)
        patient.until(lambda _: found(xpath).click() is None)

    def text():
        return browser.find_element("tag name", "body").text

    def see_the_columns():
        for column in ("tags.`algorithm`", "tags.`problem`", "metrics.`test_rmse`"):
            found(f"//*[@role='columnheader'][@col-id='{column}']")

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started([*NEUROEVO, "ui", "--port", "0"], **streams) as ui:
        address = next(line for line in ui.stdout if line.startswith("Open ")).split()[1]
        host, port = urlparse(address).hostname, urlparse(address).port
        assert host == "127.0.0.1" and status_of(port, "/") == 200
        assert status_of(port, "/", Host="elsewhere.invalid") == 403
        for method in ("GET", "PUT"):
            assert status_of(port, "/ajax-api/3.0/mlflow/assistant/config", method) == 404

        browser.get(address)
        see_the_columns()
        assert "Model registry" in text()  # the GenAI view has no such link
        assert "Assistant" not in text()
        browser.refresh()
        see_the_columns()
        found("//*[@role='gridcell'][.='de (mutation.factor=0.9)']")
        found(f"//*[@role='gridcell'][.='{tiny.data.metrics['log10_best_value']:g}']")
        value = found("//*[@role='gridcell'][@col-id='metrics.`best_value`'][contains(., 'e-')]")
        assert not browser.execute_script(IS_CUT_OFF, value)

        click("//a[.='pso lin_lee seed 5']")
        click("//button[contains(., 'Show more')]")
        wait_until(lambda: swarm.data.tags["command"] in text(), 60)
        assert "linear" in text() and "h1 = tanh(z1)" in text()
        browser.back()
        see_the_columns()

        found("//*[@data-testid='search-box']").send_keys("tags.problem = 'lin_lee'\n")
        wait_until(lambda: "12 matching runs" in text(), 60)
        click("//label[.//input[@value='CHART']]")
        click("//button[contains(., 'Group by')]")
        click("//*[@role='menuitemcheckbox'][.='algorithm']")
        browser.switch_to.active_element.send_keys("\ue00c")  # Escape
        ends = [run.data.metrics["best_error"] for run in runs() if "ga" in run.data.tags.values()]

        def mean_of_ga():
            curves = (each for each in browser.execute_script(CURVES) if len(each) > 20)
            return [each for each in curves if each[-1] == pytest.approx(np.mean(ends))]

        assert (np.diff(wait_until(mean_of_ga, 60)) <= 1e-12).all()

        click("//a[.='pso lin_lee seed 5']")
        click("//*[@role='tab'][contains(., 'Artifacts')]")
        click("//*[text()='figures']")
        click("//*[text()='convergence.png']")
        figure = found("//img[@alt='figures/convergence.png']")
        wait_until(lambda: figure.get_property("naturalWidth") > 500)

        ui.send_signal(signal.SIGINT)
        assert (ui.communicate(timeout=60)[1], ui.returncode) == ("", 0)
        assert not answers(port)
