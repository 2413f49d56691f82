"""Run an assessment: its rounds on the workers, and the rest in the job itself."""

import itertools
import math
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sqlalchemy as sa
from threadpoolctl import threadpool_limits

from app.datasets import store as datasets
from app.features.assessments.errors import ErrorFiles
from app.features.assessments.spec import AssessmentSpec
from app.features.assessments.table import load_trial, used_columns
from app.features.tail_fits.parameters import record
from app.infra.services import Services
from app.jobs import blobs
from app.jobs.context import JobContext
from app.risk.assessment.results import Assessment
from app.risk.assessment.rounds import cross_validate
from app.risk.assessment.summary import summarise
from app.risk.assessment.trial import Round, Trial
from app.risk.types import InputError

NAME = "assessments"
FIRST_ERRORS_BLOB = "one_error_per_row"
MOST_ERRORS = 200_000_000
MOST_SVM_ROWS = 100_000
_CELLS_CHECKED_AT_ONCE = 1_000_000
_USUAL_PARTS = 24
_FEWEST_ERRORS_PER_PART, _MOST_ERRORS_PER_PART = 500, 1_000_000


def check(spec: AssessmentSpec, services: Services) -> None:
    dataset = datasets.describe(services.database, spec.dataset)
    _, _, features = used_columns(spec, dataset)
    passes = 0 if spec.rounds == "auto" else spec.rounds * spec.test_size
    if passes * dataset.n_rows * len(spec.learners) > MOST_ERRORS:
        detail = f'rounds: so many would make over {MOST_ERRORS:,} errors. Use fewer, or "auto".'
        raise InputError("too_many_errors", detail)
    if dataset.n_rows > MOST_SVM_ROWS and any(each.type == "svm" for each in spec.learners):
        detail = f"model: an SVM takes at most {MOST_SVM_ROWS:,} rows. Try hist_gradient_boosting."
        raise InputError("table_too_large", detail)
    # Reading a large table is the workers' job.
    if dataset.n_rows * len(features) <= _CELLS_CHECKED_AT_ONCE:
        load_trial(services.database, spec)


def run(spec: AssessmentSpec, job: JobContext) -> Assessment:
    trial = load_trial(job.database, spec)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        files = ErrorFiles(folder, trial.positions)

        def play(wave: range) -> Iterator[Round]:
            for played in _fan_out(trial, wave, job) if trial.needs_training else trial.play(wave):
                job.progress(max(job.done, played.index + 1), max(job.total, wave.stop))
                files.add(played)
                yield played

        played = cross_validate(trial, spec.rounds, spec.tail_options, play)
        # The errors are packed while the tails are fitted.
        with ThreadPoolExecutor(1) as pool:
            ids = map(job.add_dataset, pool.map(files.pack, range(len(trial.learners))))
            result = summarise(trial, played, spec.tail_options, ids, listed=bool(spec.models))
    job.save(FIRST_ERRORS_BLOB, played.tallies[0].first.tobytes(), keep=True)

    def record_parameters(connection: sa.Connection) -> None:
        for model in result.models or [result]:
            if model.tail:
                record(connection, model.tail, NAME, job.id, job_id=job.id, label=model.name)

    job.on_commit(record_parameters)
    return result


def _fan_out(trial: Trial, wave: range, job: JobContext) -> Iterator[Round]:
    parts = _parts(trial, wave)
    job.progress(job.done, max(job.total, wave.stop))
    job.fan_out({f"{part.start}-{part.stop}": len(part) for part in parts})
    for part in parts:
        arrays = blobs.to_arrays(job.load(f"{part.start}-{part.stop}") or b"")
        cuts = np.cumsum(arrays["sizes"])[:-1]
        pieces = (np.split(arrays[name], cuts, axis=-1) for name in ("test", "predicted", "errors"))
        for index, test, predicted, errors in zip(part, *pieces, strict=True):
            yield Round(index, test, predicted, errors, arrays["converged"])


def _parts(trial: Trial, wave: range) -> list[range]:
    """Few where handing one out costs as much as playing it, and none too large for memory."""
    errors = len(wave) * len(trial.positions) * trial.splitter.test_size * len(trial.learners)
    # In fours, which two or four workers share evenly.
    count = 4 * int(np.clip(errors // (4 * _FEWEST_ERRORS_PER_PART), 1, _USUAL_PARTS // 4))
    count = min(max(count, math.ceil(errors / _MOST_ERRORS_PER_PART)), len(wave))
    cuts = [len(wave) * place // count for place in range(count + 1)]
    return [wave[start:stop] for start, stop in itertools.pairwise(cuts)]


def run_part(spec: AssessmentSpec, part: str, job: JobContext) -> bytes:
    played = []
    for each in load_trial(job.database, spec).play(range(*map(int, part.split("-")))):
        job.progress(job.done, job.total)
        played.append(each)
    return blobs.from_arrays(
        sizes=np.array([len(each.test) for each in played]),
        test=np.concatenate([each.test for each in played]),
        predicted=np.hstack([each.predicted for each in played]),
        errors=np.hstack([each.errors for each in played]),
        converged=np.all([each.converged for each in played], axis=0),
    )
