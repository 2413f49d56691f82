"""A large table is scored by a job, with the scores that a request gives."""

import io

import polars as pl

from app.datasets.samples import loans


def test_a_large_table_is_scored_by_a_job(client):
    card = client.run("scorecards", {"dataset": "sample:loans", "target": "defaulted"})
    url, small = f"{card['links']['self']}/dataset-scores", loans.frame()
    copies = 1 + 2_000_000 // (small.height * small.width)
    large = {"dataset": client.upload(pl.concat([small] * copies)), "reasons": 0}

    def probabilities(scored):
        file = client.get(f"/v1/datasets/{scored['dataset']}/download?format=parquet")
        return pl.read_parquet(io.BytesIO(file.content))["probability"].to_list()

    queued = client.post(url, json=large, headers={"Prefer": "respond-async"})
    assert (queued.status_code, queued.json()["kind"]) == (202, "scorings")
    quick = client.post(url, json={"dataset": "sample:loans"}, headers={"Prefer": "respond-async"})
    assert probabilities(client.finish(queued)["result"]) == probabilities(quick.json()) * copies

    failed = client.post(url, json={**large, "exposure": 1, "loss_given_default": "income"})
    assert (failed.status_code, failed.json()["code"]) == (422, "wrong_value")
