import numpy as np
import pytest
from scipy.signal import lfilter

from app.risk.monitoring.detector import Detector, Drift, Ended, Extremes
from app.risk.monitoring.drift import HOLD


def errors(rng, n):
    return np.abs(rng.standard_t(5, n))


def clustered(rng, n):
    volatility = np.exp(0.15 * lfilter([1], [1, -0.95], rng.normal(size=n)))
    return np.abs(rng.normal(size=n)) * volatility


def events(baseline, stream, period=100_000):
    return list(Detector.from_baseline(baseline, period).scan(stream, 0))


def drifts(found):
    return [event for event in found if isinstance(event, Drift)]


def extremes(found):
    return [int(p) for event in found if isinstance(event, Extremes) for p in event.positions]


@pytest.mark.parametrize(
    ("law", "allowed"),
    [
        (errors, 1),
        (lambda rng, n: rng.lognormal(size=n), 1),
        (lambda rng, n: rng.poisson(2, n).astype(float), 1),
        (clustered, 2),
    ],
    ids=["t", "lognormal", "tied", "clustered"],
)
def test_false_alarms_are_as_rare_as_promised(law, allowed):
    rng, period, runs = np.random.default_rng(0), 20_000, 8
    streams = (law(rng, 1000 + 5 * period) for _ in range(runs))
    found = [event for x in streams for event in events(x[:1000], x[1000:], period)]
    assert len(drifts(found)) <= allowed * 5 * runs
    assert len(extremes(found)) <= allowed * 5 * runs


@pytest.mark.parametrize(
    ("share", "factor", "within"), [(0.01, 5, 4000), (0.005, 10, 3000), (1, 1.25, 400)]
)
def test_changes_are_found_soon_and_dated(share, factor, within):
    rng, found = np.random.default_rng(1), []
    for _ in range(15):
        stream = errors(rng, 30_000)
        stream[3000:] *= np.where(rng.random(27_000) < share, factor, 1)
        found.append(drifts(events(errors(rng, 20_000), stream))[0])
    assert 0 < np.median([drift.position - 3000 for drift in found]) < within
    assert np.median([abs(drift.since - 3000) for drift in found]) < within / 2


def test_a_heavier_tail_is_found_though_the_median_stays():
    rng, delays = np.random.default_rng(10), []
    for _ in range(20):
        # The medians of |t₅| and |t₂.₅| are 0.7267 and 0.7850.
        stream = np.abs(rng.standard_t(2.5, 3000)) * 0.7267 / 0.7850
        delays.append(drifts(events(errors(rng, 20_000), stream))[0].position)
    assert np.mean(delays) < 450


def test_a_slow_creep_cannot_hide():
    rng = np.random.default_rng(2)
    stream = errors(rng, 400_000) * np.linspace(1, 1.2, 400_000)
    changes = [e for e in events(errors(rng, 1000), stream, 1e6) if not isinstance(e, Extremes)]
    assert drifts(changes)[0].position < 200_000
    assert Ended("tail_drift") not in changes[changes.index(drifts(changes)[-1]) :]


def test_clustered_errors_still_show_a_change():
    stream = clustered(np.random.default_rng(3), 25_000)
    stream[20_000:] *= 2.5
    assert 10_000 < drifts(events(stream[:10_000], stream[10_000:]))[0].position < 12_000


def test_an_incident_is_one_drift_and_leaves_the_detector_as_keen():
    rng = np.random.default_rng(4)
    detector = Detector.from_baseline(errors(rng, 5000), 1e6)
    for start in (0, 60_000):
        during = drifts(detector.scan(2 * errors(rng, 50_000), start))
        assert [drift.position - start < 200 for drift in during] == [True]
        assert Ended("tail_drift") in list(detector.scan(errors(rng, 10_000), start + 50_000))
        assert detector.discount == 1


def test_errors_that_improve_or_never_vary_raise_nothing():
    rng = np.random.default_rng(5)
    assert events(errors(rng, 5000), errors(rng, 20_000) / 2) == []
    assert events(np.zeros(1000), np.zeros(50_000), period=1000) == []


def test_batches_and_storage_do_not_change_the_outcome():
    rng = np.random.default_rng(6)
    baseline, stream = errors(rng, 1000), errors(rng, 30_000)
    stream[8000:10_000] *= 3
    stream[[500, 20_000, 20_001]] = 1e4
    whole = Detector.from_baseline(baseline, 10_000)
    stored, expected, found = bytes(whole), list(whole.scan(stream, 0)), []
    cuts = [0, *np.sort(rng.integers(0, len(stream), 300))]
    for position, batch in zip(cuts, np.split(stream, cuts[1:]), strict=True):
        detector = Detector(stored)
        found += detector.scan(batch, position)
        stored = bytes(detector)
    assert stored == bytes(whole)
    assert extremes(found) == extremes(expected) != []
    others = [[e for e in run if not isinstance(e, Extremes)] for run in (found, expected)]
    assert others[0] == others[1] != []


def test_extremes_close_together_are_one_episode():
    rng = np.random.default_rng(7)
    stream = rng.random(5 * HOLD)
    stream[[10, 10 + HOLD, 11 + 2 * HOLD]] = 50
    first, pause, second, end = events(rng.random(5000), stream, 1e8)
    assert (list(first.positions), list(second.positions)) == ([10, 10 + HOLD], [11 + 2 * HOLD])
    assert pause == end == Ended("extreme_error")


def test_a_glitch_does_not_raise_the_level():
    rng = np.random.default_rng(8)
    detector, stream = Detector.from_baseline(errors(rng, 1000), 100_000), errors(rng, 20_000)
    stream[5] = 1e12
    list(detector.scan(stream, 0))
    # The true 1-in-100,000 level of |t₅| is 17.9.
    assert 15 < detector.level < 60


@pytest.mark.parametrize("scale", [1e-320, 1e-300, 1e300, 1.7e308])
def test_any_magnitude_has_a_finite_level(scale):
    values = np.random.default_rng(9).uniform(-1, 1, 3000) * scale
    detector = Detector.from_baseline(values[:1000], 100_000)
    list(detector.scan(values[1000:], 0))
    assert np.isfinite([detector.level, detector.evidence]).all()
