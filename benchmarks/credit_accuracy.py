"""Scorecards against optbinning and EBM, and what linearising and each mixture cost.

The peers take about five minutes. `--cache FOLDER` keeps their predictions for the next run.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from app.datasets.description import column_type
from app.features.scorecards.columns import from_table
from app.risk.credit.fitting import fit_card
from app.risk.credit.metrics import compared
from app.risk.credit.options import CardOptions
from app.risk.credit.scoring import Scores
from app.risk.credit.training import TrainingSet
from benchmarks import credit_peers as peers
from benchmarks.common import print_table

MARGINS = {"modeldata/credit_data": 0.01, "modeldata/lending_club": 0.01}
SUBSCALES = {
    "modeldata/credit_data": {
        "stability": "Seniority Home Age Marital Job",
        "means": "Income Expenses Assets Debt",
        "loan": "Time Amount Price",
        "history": "Records",
    },
    "modeldata/lending_club": {
        "loan": "funded_amnt term int_rate sub_grade",
        "person": "addr_state verification_status annual_inc emp_length",
        "arrears": "delinq_2yrs acc_now_delinq delinq_amnt",
        "enquiries": "inq_last_6mths inq_fi inq_last_12m",
        "credit": "revol_util all_util open_il_6m open_il_12m open_il_24m total_bal_il num_il_tl "
        "total_il_high_credit_limit",
    },
    "AER/HMDA": {
        "burden": "pirat hirat lvrat",
        "history": "chist mhist phist",
        "person": "unemp selfemp condomin afam single hschool",
    },
}


def own_predictions(source, **options):
    """Out-of-fold probabilities, plain and linearised, and the last fold's card."""
    features, bad = source.load()
    table = {
        name: pl.Series(values.astype(object).where(values.notna(), None).tolist())
        for name, values in features.items()
    }
    kinds = {name: column_type(series.dtype) for name, series in table.items()}
    book = TrainingSet(from_table(table, kinds), bad.astype(float), np.ones(len(bad)))
    predicted = np.empty((2, len(bad)))
    for train, test in peers.folds(bad):
        card = fit_card(book.take(train), CardOptions(monotone=source.monotone, **options))
        scores = Scores(card, book.take(test).columns)
        predicted[:, test] = scores.probability, scores.linearised
    return *predicted, card


def figures(predicted, bad):
    """AUC as the mean over the folds; ECE and MCE of the pooled predictions."""
    ones = np.ones(len(bad))
    aucs = [compared("", predicted[t], bad[t], ones[t]).auc for _, t in peers.folds(bad)]
    pooled = compared("", predicted, bad, ones)
    return np.array([np.mean(aucs), pooled.ece, pooled.mce])


def noise_floor(predicted):
    """The mean ECE that these probabilities would show if they were exactly right."""
    outcomes = np.random.default_rng(0).random((50, len(predicted))) < predicted
    return np.mean([compared("", predicted, bad, np.ones(len(bad))).ece for bad in outcomes])


def peer_figures(peer, source, bad, cache):
    file = cache and cache / f"{peer} {source.source.replace('/', ' ')}.npy"
    predicted = np.load(file) if file and file.exists() else peers.peer_predictions(peer, source)
    if file:
        np.save(file, predicted)
    return figures(predicted, bad)


def against_peers(cache):
    rows, real = [], []
    for source in peers.DEVELOPMENT + peers.HELD_BACK:
        bad = source.load()[1]
        probability, _, card = own_predictions(source)
        default, configured, ebm = (peer_figures(peer, source, bad, cache) for peer in peers.PEERS)
        auc, ece, _ = figures(probability, bad)
        line = [auc, max(default[0], configured[0]), ebm[0], ece, min(default[1], configured[1])]
        line.append(noise_floor(probability))
        note = " (simulated)" * (source.source in peers.SIMULATED)
        note += " (held back)" * (source in peers.HELD_BACK)
        lead = f"{auc - line[1]:+.4f} (≥ {MARGINS.get(source.source, -0.003):+})"
        length = sum(len(feature.bins) for feature in card.features if feature.used)
        rows.append([source.source + note, *(f"{value:.4f}" for value in line), lead, length])
        real += [line] * (source.source not in peers.SIMULATED)
    means = (f"{value:.4f}" for value in np.mean(real, axis=0))
    rows.append(["Mean of the real sets (AUC ≥ EBM, ECE ≤ optbinning)", *means, "", ""])
    header = ["Data", "AUC", "optbinning", "EBM", "ECE", "optbinning", "Noise alone"]
    print_table("Default settings", [*header, "AUC lead (target)", "Table rows"], rows)


def costs():
    found = {}
    for source in (source for source in peers.DEVELOPMENT if source.source in SUBSCALES):
        bad = source.load()[1]
        groups = {name: names.split() for name, names in SUBSCALES[source.source].items()}
        views = {"additive": own_predictions(source)[0]}
        for line in ("auto", "standard"):
            views[f"linearised, {line} line"] = own_predictions(source, linearise={"line": line})[1]
        for model in ("woe", "nnlr", "boosting"):
            views[model] = own_predictions(source, model=model)[0]
        for mixture in ("logistic", "centred", "hedge"):
            views[f"{mixture} mixture"] = own_predictions(
                source, subscales=groups, mixture=mixture
            )[0]
        found[source.source] = {name: figures(own, bad) for name, own in views.items()}
    rows = [
        [
            name,
            *(
                " / ".join(f"{v:.3f}" for v in own[name])
                if name == "additive"
                else " / ".join(f"{v:+.3f}" for v in own[name] - own["additive"])
                for own in found.values()
            ),
        ]
        for name in views
    ]
    print_table("AUC / ECE / MCE, and the change from `additive`", ["Model", *found], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path)
    against_peers(parser.parse_args().cache)
    costs()
