"""Lost workers, full workers, and what travels between them."""

import gc
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from crowdsets import BMMB, Annotations, CandidateEM, CandidateVoting
from crowdsets.datasets import make_candidate_crowd, make_multilabel_crowd
from tests.distributed.helpers import assert_same_fit, cut, dask, shuffled_rows

distributed = pytest.importorskip("crowdsets.distributed")

ROWS = shuffled_rows(make_multilabel_crowd(400, 10, 4, answers_per_item=5, random_state=0))
ANSWERS = Annotations.from_long(ROWS)


def test_a_worker_killed_in_mid_fit_changes_nothing(start_cluster, monkeypatch):
    """Mean field keeps a state beside each block, so that must be made again too."""
    from crowdsets.distributed._data import ClusterData
    from crowdsets.distributed._tasks import homes

    step, states_seen = ClusterData.step, []

    def step_after_a_kill(self, function, states, *args):
        states_seen.append(states is not None)
        if len(states_seen) == 4:
            victim = homes(self.client, self.partitions)[0]
            pid = self.client.run(os.getpid, workers=[victim])[victim]
            os.kill(pid, 9)
        return step(self, function, states, *args)

    options = {"random_state": 0, "tol": 1e-3}
    reference = BMMB.from_paper(**options).fit(ANSWERS)
    monkeypatch.setattr(ClusterData, "step", step_after_a_kill)
    with start_cluster(2) as cluster, cluster.get_client() as client:
        before = set(client.nthreads())
        X = distributed.from_long(cut(ROWS, 900), npartitions=4)
        model = BMMB.from_paper(**options).fit(X)
        assert len(before - set(client.nthreads())) == 1
        assert_same_fit(model, X, reference, ANSWERS)
    assert states_seen[3]
    np.testing.assert_allclose(model.lower_bounds_, reference.lower_bounds_, rtol=1e-12)


def test_a_full_worker_rebuilds_its_matrices_with_the_same_result(start_cluster, monkeypatch):
    from crowdsets.distributed import _data

    monkeypatch.setattr(_data, "KEEP_BELOW", 0)
    built, fresh = [], _data.Partition.fresh_blocks
    monkeypatch.setattr(_data.Partition, "fresh_blocks", lambda p: built.append(1) or fresh(p))
    with start_cluster(1, processes=False) as cluster, cluster.get_client():
        X = distributed.from_long(cut(ROWS))
        model = CandidateEM.from_paper(n_init=1, random_state=0).fit(X)
        assert len(built) > model.n_iter_
        assert_same_fit(
            model, X, CandidateEM.from_paper(n_init=1, random_state=0).fit(ANSWERS), ANSWERS
        )


def test_a_pass_sends_parameters_once_to_a_worker_and_one_sum_back(start_cluster):
    from crowdsets.distributed._data import ClusterData, Partition
    from crowdsets.distributed._tasks import gather, submit

    def load(number):
        return Partition(ANSWERS._answers, None, ANSWERS.item_ids)

    def count(block, parameters):
        return {"items": block.shape[0] * parameters}

    def transfers(dask_worker):
        log = dask_worker.transfer_outgoing_log
        return [key.split("-")[0] for entry in log for key in entry["keys"]]

    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        start_cluster(2, processes=False) as cluster,
        cluster.get_client() as client,
    ):
        workers = list(client.nthreads()) * 10
        partitions = [submit(client, worker, load, at) for at, worker in enumerate(workers)]
        gather(client, [submit(client, w, id, p) for w, p in zip(workers, partitions, strict=True)])
        before = [key for keys in client.run(transfers).values() for key in keys]
        total = ClusterData(client, partitions, 10, 4).sum(count, np.ones(3))
        sent = [key for keys in client.run(transfers).values() for key in keys]
    assert total["items"].tolist() == [20 * 400] * 3
    assert sorted(sent) == sorted([*before, "sum", "sum", "parameters"])


def test_the_sums_of_many_workers_reach_the_driver_as_one(start_cluster, monkeypatch):
    from crowdsets.distributed import _tasks

    def add(*numbers):
        return sum(numbers)

    monkeypatch.setattr(_tasks, "FAN_IN", 2)
    with start_cluster(2, processes=False) as cluster, cluster.get_client() as client:
        workers = [*client.nthreads(), None] * 5
        parts = [_tasks.submit(client, worker, add, n) for n, worker in enumerate(workers)]
        totals = _tasks.fold_by_worker(client, add, parts, workers)
        assert _tasks.gather(client, totals) == [sum(range(15))]


def test_the_cluster_forgets_what_is_no_longer_referred_to(start_cluster):
    with start_cluster(1, processes=False) as cluster, cluster.get_client():
        model = CandidateEM(tol=1e-2).fit(cut(ROWS, 900))
        assert len(model.labels_.compute()) == len(ANSWERS)
        del model
        gc.collect()
        deadline = time.monotonic() + 10
        while cluster.scheduler.tasks and time.monotonic() < deadline:
            time.sleep(0.02)
        assert not list(cluster.scheduler.tasks)


def test_without_a_client_the_message_says_so():
    with pytest.raises(ValueError, match="no Dask client"):
        CandidateVoting().fit(cut(ROWS))


def test_dask_is_optional():
    script = (
        "import sys, crowdsets\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)\n"
        "sys.modules['dask'] = None\n"
        "import crowdsets.distributed"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'crowdsets[dask]'" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("generate", "make"), [(make_candidate_crowd, CandidateEM), (make_multilabel_crowd, BMMB)]
)
def test_the_default_survives_a_kill_with_offers_confidences_and_gold(
    generate, make, start_cluster, monkeypatch
):
    from crowdsets.distributed._data import ClusterData
    from crowdsets.distributed._tasks import homes

    options = {"answers_per_item": 4, "options_per_item": 3, "confidence": 0.6, "random_state": 0}
    crowd = generate(6000, 12, 8, **options)  # more answers than the sample holds
    rows = shuffled_rows(crowd)
    rows["offered"] = ["|".join(f"c{box}" for box in cell) for cell in rows["offered"]]
    true = crowd.truth if crowd.truth.ndim == 2 else np.eye(8)[crowd.truth]
    gold = {f"photo {i}": [f"c{k}" for k in np.flatnonzero(true[i])] for i in range(60)}
    answers = Annotations.from_long(rows)
    reference, add, passes = make().fit(answers, gold), ClusterData.sum, []

    def add_after_a_kill(self, *args):
        passes.append(1)
        if len(passes) == 9:
            victim = homes(self.client, self.partitions)[0]
            os.kill(self.client.run(os.getpid, workers=[victim])[victim], 9)
        return add(self, *args)

    monkeypatch.setattr(ClusterData, "sum", add_after_a_kill)
    with start_cluster(2) as cluster, cluster.get_client():
        X = distributed.from_long(cut(rows, 900, 9000), npartitions=3)
        assert_same_fit(make().fit(X, gold), X, reference, answers)
    assert len(passes) > 9
