"""The VaR of compound inputs, against the textbook's FFT on one grid."""

import time

import numpy as np
from scipy import stats
from scipy.special import ndtri

from benchmarks.common import duration, print_table
from tests.support.simulations import by_fft, compound, law_of

ALPHAS = np.array([0.5, 0.1, 0.01, 0.005, 1e-3, 1e-4])
SEVERITIES = {
    "gamma(2)": ({"distribution": "gamma", "shape": 2}, stats.gamma(2)),
    "lognormal(2)": ({"distribution": "lognormal", "sigma_log": 2}, stats.lognorm(2)),
    "Pareto(1.4)": ({"distribution": "pareto", "shape": 1.4}, stats.pareto(1.4)),
    "Pareto(0.8)": ({"distribution": "pareto", "shape": 0.8}, stats.pareto(0.8)),
}
LAYERS = {"none": {}, "50 xs 50": {"attachment": 50, "limit": 50}}


def worst_error(given, law, mean, spread, layer):
    def paid_sf(amounts):
        chances = law.sf(amounts + layer.get("attachment", 0))
        return chances * (amounts < layer.get("limit", np.inf))

    sd = (mean * (1 + spread)) ** 0.5 if spread else None
    started = time.process_time()
    ours = law_of(compound("x", mean, given, sd, **layer)).at(-ndtri(ALPHAS))
    seconds, errors, top = time.process_time() - started, [0.0], 0
    cells = 2**19 if mean > 1e5 else 2**17
    for alpha, value in zip(ALPHAS[::-1], ours[::-1], strict=True):
        if value and not top / 4 < value < top:
            top = 1.1 * value
            values, beyond = by_fft(paid_sf, mean, top, spread, cells)
        if value:
            errors.append(abs(value / values[np.argmax(beyond <= alpha)] - 1))
        else:
            paid = paid_sf(0.0)
            nothing = (1 + spread * paid) ** (-mean / spread) if spread else np.exp(-mean * paid)
            errors.append(float(1 - nothing > alpha))
    return max(errors), seconds


def main():
    def rows():
        for name, (given, law) in SEVERITIES.items():
            for title, layer in LAYERS.items():
                for mean in (0.01, 1, 197, 1e4, 1e6):
                    errors, seconds = zip(
                        *(worst_error(given, law, mean, own, layer) for own in (0, 1 + mean / 25)),
                        strict=True,
                    )
                    shown = (f"{error:.3%}" for error in errors)
                    yield name, title, f"{mean:,.7g}", *shown, duration(max(seconds))

    header = ["Severity", "Layer", "Claims a year", "Poisson", "Negative binomial", "CPU time"]
    print_table("The largest error in VaR from 0.5 to 1e-4 (target 0.5%)", header, rows())


if __name__ == "__main__":
    main()
