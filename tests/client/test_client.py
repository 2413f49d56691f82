import math
import uuid

import httpx
import numpy as np
import pandas as pd
import pytest
from tailgauge_client import (
    Client,
    JobFailed,
    TailgaugeError,
    Unreachable,
    jobs,
    models,
    monitors,
    progress,
)

from app.catalog import ANALYSES
from tests.support.mock_server import mock_server

ERRORS = np.random.default_rng(0).exponential(size=30_000)


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(
        "tailgauge_client.connection.time", type("Clock", (), {"sleep": (own := []).append})
    )
    return own


def test_every_analysis_has_a_typed_result():
    assert {kind: own.__name__ for kind, own in jobs.RESULTS.items()} == {
        kind: analysis.result.__name__ for kind, analysis in ANALYSES.items()
    }


def test_infinities_are_numbers_and_text_stays_text():
    assert (
        models.Estimate({"estimate": 1, "upper": "Infinity", "later": "Infinity"}).upper == math.inf
    )
    row = models.WorstRow({"actual": "Infinity", "features": {"a": "Infinity"}, "later": [1]})
    assert (row.actual, row.features, row.later) == ("Infinity", {"a": "Infinity"}, [1])


def test_many_values_go_as_a_dataset_and_give_the_same_fit(tg, embedded):
    job = tg.fit_tail(pd.Series(ERRORS), return_periods=np.array([1000]))
    inline = embedded.run("tail-fits", {"values": ERRORS.tolist(), "return_periods": [1000]})
    assert tg.dataset(job.spec["dataset"]).n_rows == len(ERRORS)
    assert job.result.gpd.to_json() == inline["result"]["gpd"]
    level = tg.query_tail(job, return_periods=[100]).gpd.return_levels[0].level
    assert level.lower < math.log(100) < level.upper
    paired = tg.fit_tail(actual=ERRORS, predicted=np.zeros(len(ERRORS)), return_periods=[1000])
    assert paired.result.gpd == job.result.gpd
    assert tg.fit_tail(ERRORS[:500].tolist()).spec["dataset"] is None


def test_the_other_analyses_run(tg):
    fit = tg.fit_tail(2 * ERRORS[:500])
    ranking = tg.rank({"small": ERRORS[:500], "large": fit}, bootstrap=0).result
    assert ranking.riskiest_first == ["large", "small"]
    assert isinstance(tg.forecast("sample:returns", column="loss").result, models.Forecast)
    lifetimes = {"duration": "months", "event": "failed", "features": ["load"]}
    survival = tg.fit_survival("sample:lifetimes", **lifetimes)
    rows = pd.DataFrame({"load": [0.2, 0.9]})
    assert len(tg.predict_survival(survival, rows, horizons=[12]).predictions) == 2
    assert tg.preview_bins("sample:loans", target="defaulted").result.cuts["income"]
    card = tg.fit_scorecard("sample:loans", target="defaulted", features=["income", "age"])
    assert 0 < tg.score(card, {"income": 40_000, "age": 30}).scores[0].probability < 1
    assert tg.validate("sample:loans_later", scorecard=card).status == "succeeded"


def test_a_function_is_simulated_here(tg):
    inputs = [{"name": "x", "distribution": "normal", "mean": 0, "sd": 1}]
    options = {"budget": 500, "measures": [{"type": "var", "alpha": 0.05}], "method": "crude"}
    here, there = (tg.simulate(inputs, own, **options) for own in (lambda x: 2 * x, "2 * x"))
    assert here.result.measures == there.result.measures


def test_lists_are_paged_through(tg):
    tag = uuid.uuid4().hex
    made = [tg.fit_tail(ERRORS[:200], tags={"run": tag}).id for _ in range(5)]
    assert [job.id for job in tg.jobs(tag=f"run:{tag}", limit=2)] == made[::-1]


def test_errors_carry_the_problem(tg):
    with pytest.raises(TailgaugeError, match="no column 'nothing'") as refusal:
        tg.fit_tail("sample:errors", column="nothing")
    assert (refusal.value.code, refusal.value.status) == ("unknown_column", 422)
    with pytest.raises(JobFailed, match="n_neighbors") as failure:
        knn = {"type": "knn", "params": {"n_neighbors": 999}}
        tg.assess_table("sample:diabetes", target="target", model=knn, rounds=1)
    assert failure.value.code == "model_failed"
    with pytest.raises(TailgaugeError, match="finite"):
        tg.fit_tail([*ERRORS[:100], math.inf])


def test_a_push_whose_answer_is_lost_counts_once(embedded, pauses):
    class LosesAnswers(httpx.HTTPTransport):
        def handle_request(self, request):
            response = super().handle_request(request)
            if request.method == "POST" and len(pauses) < 2:
                response.close()
                raise httpx.ReadError("reset")
            return response

    with Client(str(embedded.base_url), transport=LosesAnswers()) as tg:
        monitor = tg.monitor(uuid.uuid4().hex, baseline=ERRORS[:500])
        assert monitor.push(ERRORS[:10]).count == 10
    assert len(pauses) == 2


def test_a_busy_service_is_waited_for_and_a_dead_one_given_up_on(pauses):
    answers = iter([(503, b"", {"Retry-After": 7}), (429, b""), (500, b"<h1>Proxy</h1>")])
    with (
        mock_server(lambda _: next(answers)) as server,
        pytest.raises(TailgaugeError, match="Proxy"),
    ):
        Client(server.url, "secret", trust_env=False).fit_tail([1])
    assert pauses == [7, 0.5]
    assert len({own.headers["Idempotency-Key"] for own in server.requests}) == 1
    assert server.requests[0].headers["Authorization"] == "Bearer secret"
    with pytest.raises(Unreachable):
        Client(server.url, retries=2, trust_env=False).job("a")


def test_a_monitor_is_made_by_its_first_push_and_takes_many_values(tg, monkeypatch):
    monkeypatch.setattr(monitors, "_VALUES_PER_PUSH", 1500)
    actual, monitor = ERRORS[:4000].copy(), tg.monitor(f"a?b #{uuid.uuid4().hex}")
    with pytest.warns(UserWarning, match="no monitor"):
        assert monitor.push(ERRORS[-2000:]).count == 2000
    actual[[5, 3500]] = np.nan, 1e4
    receipt = monitor.push(actual=actual, predicted=np.zeros(4000), ids=np.arange(4000))
    assert receipt.accepted == 3999
    assert 3500 in receipt.extremes
    assert next(monitor.errors()).value == actual[-1]
    assert next(monitor.errors(order="worst")).id == np.nanargmax(actual)
    assert "alert.firing" in [event.type for event in monitor.history()]
    assert monitor.acknowledge(next(monitor.alerts())).status != "firing"


def test_a_job_shows_its_progress_and_then_its_report(embedded, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with Client(str(embedded.base_url), progress=True, trust_env=False) as tg:
        job = tg.assess_table(
            "sample:diabetes", target="target", model={"type": "ridge"}, rounds=5, wait=False
        )
        with pytest.raises(JobFailed, match="wait"):
            _ = job.result
        assert job.wait().result.rounds == 5
        assert f"[{'#' * 30}] 5/5" in capsys.readouterr().err
        page = job._repr_html_()
    assert page.startswith("<iframe sandbox srcdoc=")
    assert "&lt;svg" in page
