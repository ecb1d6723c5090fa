"""Fit and predict from partitioned Parquet on a Dask cluster. Needs crowdsets[dask].

The cluster here is two workers on this machine. For your own, pass its address to `Client`.
"""

import tempfile
from pathlib import Path

from distributed import Client, LocalCluster

from crowdsets import CandidateEM
from crowdsets.datasets import make_candidate_crowd
from crowdsets.distributed import read_parquet


def main() -> None:
    crowd = make_candidate_crowd(4000, 50, 5, answers_per_item=5, random_state=0)
    rows = crowd.answers.to_long()
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with tempfile.TemporaryDirectory() as folder, cluster, Client(cluster) as client:
        for part in range(4):  # the answers on each item are spread over all the files
            rows[part::4].to_parquet(Path(folder, f"answers-{part}.parquet"), index=False)

        answers = read_parquet(folder, client=client)
        print(answers)
        model = CandidateEM().fit(answers)

        proba = model.predict_proba(answers)  # a Dask DataFrame, indexed by item id
        print(proba.head(3).round(3))
        labels = model.labels_.compute().sort_index()
        print(f"Right on {(labels == crowd.truth).mean():.1%} of the simulated items")

        in_memory = CandidateEM().fit(crowd.answers).predict_proba(crowd.answers)
        gap = abs(proba.compute().sort_index().to_numpy() - in_memory).max()
        print(f"Largest difference from the fit in memory: {gap:.0e}")


if __name__ == "__main__":
    main()
