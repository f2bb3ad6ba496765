import moocore
import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab import InputError
from surrolab.stats import RunHistory, analyze_anytime


@pytest.fixture
def histories(rng):
    """Runs of unequal number and length, with failed evaluations."""
    return [
        RunHistory(
            algorithm=algorithm,
            problem=problem,
            values=np.where(rng.random(length) < 0.1, np.nan, 10 ** rng.uniform(-9 * rng.random(), 3, length)),
            optimum=0,
        )
        for algorithm in "ab"
        for problem, run_count in [("p", 3), ("q", 5)]
        for length in rng.integers(5, 40, run_count)
    ]


def select_runs(histories, algorithm, problem):
    return [run for run in histories if (run.algorithm, run.problem) == (algorithm, problem)]


def test_ert_equals_definition(histories):
    ert = analyze_anytime(histories).ert
    assert ert["target"].unique().tolist() == [float(f"1e{exponent}") for exponent in range(2, -9, -1)]
    for row in ert.itertuples():
        hits = [run.values <= row.target for run in select_runs(histories, row.algorithm, row.problem)]
        used, successes = sum(hit.argmax() + 1 if hit.any() else len(hit) for hit in hits), sum(map(any, hits))
        assert (row.ert, row.successes, row.runs) == (used / successes if successes else np.inf, successes, len(hits))


def test_ecdf_equals_definition(histories):
    targets = [10, 0.1, 1e-3]
    ecdf = analyze_anytime(histories, targets=targets).compute_ecdf([1, 7, 100])
    for (limit, algorithm), fraction in ecdf.stack().items():
        by_problem = [
            np.mean([(run.values[: int(limit), None] <= targets).any(axis=0) for run in runs])
            for runs in (select_runs(histories, algorithm, problem) for problem in "pq")
        ]
        assert fraction == pytest.approx(np.mean(by_problem))


def test_aocc_equals_mean_over_evaluations():
    runs = [
        RunHistory(algorithm="a", problem="p", values=[1e3, 1e-3, 1e-9], evaluations=[1, 3, 9], optimum=0, budget=10),
        RunHistory(algorithm="b", problem="p", values=[np.nan, 2], optimum=1, budget=10),
    ]
    assert_allclose(analyze_anytime(runs).runs["aocc"], [(6 * 0.5 + 2 * 1) / 10, 9 * 0.2 / 10])


def test_relative_gap_is_independent_of_unit_and_direction(histories):
    def convert(factor):
        return [
            RunHistory(algorithm=run.algorithm, problem=run.problem, values=factor * run.values, maximize=factor < 0)
            for run in histories
        ]

    first, second = analyze_anytime(convert(1)), analyze_anytime(convert(-1024))
    assert first.measure == "relative gap"
    assert_allclose(first.runtimes, second.runtimes)


def test_hypervolume_runtimes_equal_moocore_within_checkpoint_spacing(rng):
    runs = [RunHistory(algorithm=name, problem="p", values=rng.random((300, 2))) for name in "ab"]
    front = moocore.filter_dominated(np.vstack([run.values for run in runs]))
    reference = front.min(axis=0) + 1.1 * np.ptp(front, axis=0)
    anytime = analyze_anytime(runs, targets=[0.8, 0.5, 0.3])
    for run, runtimes in zip(runs, anytime.runtimes, strict=True):
        volumes = np.array([moocore.hypervolume(run.values[:n], ref=reference) for n in range(1, 301)])
        is_hit = 1 - volumes[:, None] / moocore.hypervolume(front, ref=reference) <= [0.8, 0.5, 0.3]
        exact = np.where(is_hit.any(axis=0), is_hit.argmax(axis=0) + 1, np.inf)
        assert is_hit.any()
        assert ((exact <= runtimes) & (runtimes <= 1.1 * exact)).all()


def test_rank_budgets_follow_crossing_curves(rng):
    runs = [
        RunHistory(algorithm=name, problem="p", values=np.geomspace(*ends, 100) * rng.uniform(1, 1.1), optimum=0)
        for name, ends in {"early": (1, 0.1), "late": (100, 1e-4)}.items()
        for _ in range(6)
    ]
    assert analyze_anytime(runs).rank_budgets()["late"].tolist() == [2, 2, 2, 1, 1]


def test_analyze_anytime_rejects_incomplete_or_unordered_histories(histories):
    with pytest.raises(InputError, match="none of b on q"):
        analyze_anytime(histories[:-5])
    with pytest.raises(InputError, match="ascending"):
        RunHistory(algorithm="a", problem="p", values=[1, 2], evaluations=[5, 2])
