import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

from app.risk.monitoring import (
    GROSS_CHANCE,
    early_level,
    glitch_level,
    is_contradicted,
    since_change,
)
from app.risk.monitoring.constants import LONGEST_PAUSE as PAUSE
from app.risk.monitoring.detector import Detector, Drift, Ended, Extremes
from tests.support.error_streams import TUNING, shuffled, timestamps


def errors(rng, n):
    return np.abs(rng.standard_t(5, n))


def clustered(rng, n):
    volatility = np.exp(0.15 * lfilter([1], [1, -0.95], rng.normal(size=n)))
    return np.abs(rng.normal(size=n)) * volatility


def events(baseline, stream, period=100_000):
    return list(Detector.from_baseline(baseline, period).scan(stream, 0))


def drifts(found):
    return [event for event in found if isinstance(event, Drift)]


def ends(found):
    return [e.position for e in found if isinstance(e, Ended) and e.what == "tail_drift"]


def is_drifting(detector, days):
    """At the end of each."""
    flags, position = [], 0
    for day in days:
        list(detector.scan(day, position))
        position += len(day)
        flags.append(detector.is_drifting)
    return np.array(flags)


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
    assert len(ends(changes)) == len(drifts(changes)) - 1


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
        assert ends(detector.scan(errors(rng, 10_000), start + 50_000))[0] < start + 50_500
        assert detector.discount == 1


def test_an_incident_that_worsens_and_eases_is_one_drift_and_not_clustering():
    rng = np.random.default_rng(14)
    detector = Detector.from_baseline(errors(rng, 3000), 1e6)
    scales = np.repeat([1.4, 3, 1.4, 1], 2000)
    found = list(detector.scan(scales * errors(rng, len(scales)), 0))
    assert (len(drifts(found)), detector.discount) == (1, 1)
    assert 6000 < ends(found)[0] < 6600


@pytest.mark.parametrize("with_times", [True, False])
def test_real_good_and_bad_days_are_normal_and_a_change_is_not(with_times):
    """Flight delays with their days shuffled, so that nothing changes until day 130."""
    rng = np.random.default_rng(0)
    days = [np.abs(day) for day in shuffled(TUNING["Arrival delays"](), 198, rng)]
    times = timestamps(days[:28]) if with_times else None
    detector = Detector.from_baseline(np.concatenate(days[:28]), 100_000, times=times)
    red = is_drifting(detector, [*days[28:158], *(1.6 * d for d in days[158:178]), *days[178:]])
    assert red[:130].mean() <= 0.08
    assert red[135:150].all()
    assert not red[155:].any()


def thin_days(rng, n_days):
    """Seventy errors a day, whose level carries over from one day to the next."""
    levels = np.exp(0.3 * lfilter([1], [1, -0.7], rng.normal(size=n_days)))
    return levels[:, None] * np.abs(rng.normal(size=(n_days, 70)))


@pytest.mark.parametrize("with_times", [True, False])
def test_a_gross_change_on_a_thin_stream_fires_within_a_day(with_times):
    rng, fired = np.random.default_rng(18), []
    for _ in range(20):
        days = thin_days(rng, 43)
        times = timestamps(days[:42]) if with_times else None
        detector = Detector.from_baseline(days[:42].ravel(), 100_000, times=times)
        fired.append(bool(drifts(detector.scan(10 * days[42], 0))))
    assert sum(fired) >= 19


def test_a_longer_period_quiets_the_surges_of_stormy_days():
    rng = np.random.default_rng(21)
    days = [np.abs(day) for day in shuffled(TUNING["Arrival delays"](), 328, rng)]
    baseline, stream = np.concatenate(days[:28]), np.concatenate(days[28:])
    usual, longer = (len(drifts(events(baseline, stream, period))) for period in (1e5, 1e7))
    assert usual >= 4 * max(longer, 1)


def test_a_warm_up_is_judged_by_its_own_level():
    rng = np.random.default_rng(22)
    for law in (errors, clustered, lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.02)):
        samples = [law(rng, 1000) for _ in range(100)]
        assert sum(x.max() > early_level(x, 0, 100_000) for x in samples) <= 1
    values = np.r_[np.abs(rng.normal(size=700)), 40, 1]
    level = Detector.from_baseline(values[:700], 100_000).level
    assert early_level(values, 0, 100_000) == early_level(values, 650, 100_000) == level < 40


def test_a_lasting_change_outlives_its_good_days():
    rng, counts = np.random.default_rng(19), []
    for _ in range(20):
        days = rng.lognormal(0, 0.3, (102, 1)) * np.abs(rng.normal(size=(102, 100)))
        detector = Detector.from_baseline(days[:42].ravel(), 100_000, times=timestamps(days[:42]))
        counts.append(len(drifts(detector.scan(1.5 * days[42:82].ravel(), 0))))
        assert not is_drifting(detector, 0.9 * days[82:])[-1]
    assert 1 <= np.mean(counts) <= 1.5


@pytest.mark.parametrize("with_times", [True, False])
def test_daily_and_weekly_cycles_are_normal(with_times):
    rng, hours = np.random.default_rng(0), 1 + 0.6 * np.sin(np.linspace(0, 2 * np.pi, 400))
    days = [errors(rng, 400) * hours * (1.5 if day % 7 > 4 else 1) for day in range(170)]
    times = timestamps(days[:21]) if with_times else None
    detector = Detector.from_baseline(np.concatenate(days[:21]), 100_000, times=times)
    red = is_drifting(detector, [*days[21:161], *(10 * day for day in days[161:])])
    assert red[:140].mean() <= 0.03
    assert red[140:].all()


@pytest.mark.parametrize("factor", [0.1, 0.5, 0.8])
def test_clustered_errors_that_shrink_raise_nothing(factor):
    stream = clustered(np.random.default_rng(3), 40_000)
    assert drifts(events(stream[:20_000], factor * stream[20_000:])) == []


def test_an_unchanged_stream_is_seldom_red():
    rng, red = np.random.default_rng(11), []
    for _ in range(6):
        detector = Detector.from_baseline(errors(rng, 2000), 100_000)
        red += [*is_drifting(detector, errors(rng, (1400, 200)))]
    assert np.mean(red) <= 0.02


@pytest.mark.parametrize(
    "glitches",
    [[500], [1e6, 2e3, 40], [500, -9999], [-9999] * 30, [9999] * 15, [9999] * 40 + [-1e300]],
    ids=["one", "three", "at both ends", "low", "many", "4%"],
)
def test_glitches_in_a_baseline_do_not_blind_the_level(glitches):
    rng = np.random.default_rng(12)
    baseline = np.abs(rng.normal(size=1000))
    baseline[rng.choice(1000, len(glitches), replace=False)] = glitches
    detector = Detector.from_baseline(baseline, 100_000)
    # The true 1-in-100,000 level of a half-normal is 4.42, and its mean 0.80.
    assert 4 < detector.level < 12
    assert detector.usual == pytest.approx(0.8, rel=0.1)
    assert detector.severity(3 * np.abs(rng.normal(size=500))) == pytest.approx(3, rel=0.1)
    list(detector.scan(np.abs(rng.normal(size=20_000)), 0))
    assert detector.reference["n"] > 4000
    assert 4 < detector.level < 7


def test_a_mild_glitch_does_not_blind_the_level():
    baseline = np.abs(np.random.default_rng(20).normal(size=1000))
    clean, spoilt = (Detector.from_baseline(x, 100_000) for x in (baseline, np.r_[baseline, 12]))
    assert spoilt.level == pytest.approx(clean.level, rel=0.05)


def test_glitches_that_go_on_are_extreme_and_drift_only_when_they_multiply():
    rng = np.random.default_rng(15)
    shares = np.repeat([0.015, 0.1], [22_000, 2000])
    stream = np.where(rng.random(len(shares)) < shares, 9999, errors(rng, len(shares)))
    found = events(stream[:2000], stream[2000:], 1e6)
    assert extremes(found) == np.flatnonzero(stream[2000:] == 9999).tolist()
    assert 20_000 < drifts(found)[0].position < 20_500


def test_a_state_of_another_layout_is_read_by_its_names():
    rng = np.random.default_rng(16)
    history = clustered(rng, 20_000)
    detector = Detector.from_baseline(history, 100_000)
    other = Detector(bytes(detector).replace(b'"inflation"', b'"old_ratio"'))
    assert (other.needs_history, other.level) == (True, detector.level)
    other.relearn(history, None)
    assert (other.needs_history, other.spell) == (False, detector.spell)
    assert (other.discount, other.usual) == pytest.approx((detector.discount, detector.usual), 0.02)


def test_the_latest_values_count_only_if_they_contradict_a_chance():
    rng = np.random.default_rng(17)
    steady = [since_change(rng.random(10_000), 0.99, 0.01, 1) for _ in range(200)]
    assert sum(latest is not None for latest in steady) <= 3
    for before, after in ((0.01, 0.2), (0.2, 0.01)):
        misses = 1.0 * (rng.random(10_000) < np.repeat([before, after], [9000, 1000]))
        latest = since_change(misses, 0.5, misses.mean(), 1)
        assert latest.mean() == pytest.approx(after, abs=0.04)
    for count in range(12):
        assert is_contradicted(0.01, count, 200) == (binom.sf(count - 1, 200, 0.01) < 0.0005)


@pytest.mark.parametrize("size", [8, 20, 1000])
def test_only_gross_values_are_glitches(size):
    rng = np.random.default_rng(13)
    for law in (errors, lambda rng, n: rng.lognormal(size=n), lambda rng, n: rng.pareto(2, n)):
        samples = [law(rng, size) for _ in range(300)]
        assert {glitch_level(sample, GROSS_CHANCE) for sample in samples} == {np.inf}
        assert all(x.max() < glitch_level(np.r_[x, 1e8], GROSS_CHANCE) < 1e8 for x in samples)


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
    stream = rng.random(5 * PAUSE)
    stream[[10, 10 + PAUSE, 11 + 2 * PAUSE]] = 50
    found = events(rng.random(5000), stream, 1e9)
    assert extremes(found) == [10, 10 + PAUSE, 11 + 2 * PAUSE]
    ended = [e.position for e in found if isinstance(e, Ended) and e.what == "extreme_error"]
    assert ended == [10 + 2 * PAUSE, 11 + 3 * PAUSE]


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
