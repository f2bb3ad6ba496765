"""Handlers of DSCTool's endpoints, which call `surrolab.stats` with `convention="dsctool"`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from fastapi import HTTPException

from surrolab.core import InputError, make_unknown_name_error
from surrolab.service import messages
from surrolab.service.messages import Response
from surrolab.stats.ensembles import ensemble_rank
from surrolab.stats.formats.dsctool import parse_ranked_matrix, parse_runs, parse_samples, to_ranked_matrix
from surrolab.stats.fronts import compute_permutation_count, extract_fronts, modsc_rank
from surrolab.stats.omnibus import omnibus_test
from surrolab.stats.posthoc import compare_scores, compute_standard_error
from surrolab.stats.ranking import compute_bonferroni_level, get_two_sample_test, rank_samples
from surrolab.stats.samples import group_samples, index_cells

MAX_ESTIMATED_SECONDS = 30  # CPU time per request; `surrolab compare` has no such limit
MAX_OBJECTIVE_COUNT = 50
OMNIBUS_TESTS = {
    "friedman": "friedman",
    "friedman-aligned-rank": "aligned-ranks",
    "iman-davenport": "iman-davenport",
    "wilcoxon-signed-rank-less": "wilcoxon",
    "wilcoxon-signed-rank": "wilcoxon",
    "paired-t": "paired-t",
    "anova": "anova",
}


def rank_algorithms(request: messages.RankRequest) -> Response[messages.RankResult]:
    """Rank the algorithms on each problem by DSC, or by practical DSC when epsilon is positive."""
    draw_count = request.monte_carlo_iterations if request.epsilon else 0
    test = get_two_sample_test(request.method.name, "dsctool")
    samples = group_samples(parse_runs(request.model_dump()["data"]), by_run=bool(request.epsilon) and not draw_count)
    sample_sizes, algorithm_count = np.unique(samples.counts), len(samples.algorithms)
    value_count = (algorithm_count - 1) * len(samples.values)
    test_seconds = (1e-7 if request.epsilon else 4e-8) * value_count + 3e-4 * len(sample_sizes) ** 2
    distribution_seconds = 1e-4 * len(sample_sizes) * np.minimum(sample_sizes, 500).sum()
    _check_request_cost(
        test_seconds * min(max(draw_count, 1), 10**9) + distribution_seconds,
        "algorithms, runs, sample sizes or Monte Carlo iterations",
    )
    ranking = rank_samples(samples, test, request.method.alpha, request.epsilon, draw_count, seed=0)
    return _build_rank_response(ranking.ranks, ranking.notes)


def rank_by_ensemble(request: messages.EnsembleRequest) -> Response[messages.RankResult]:
    """Aggregate the ranked matrices of several quality indicators."""
    method = request.method if isinstance(request.method, str) else request.method.name
    tables = {name: parse_ranked_matrix(matrix) for name, matrix in request.model_dump()["ensembles"].items()}
    _check_request_cost(
        sum(1e-8 * table.size * table.shape[1] + 1e-4 * len(table) for table in tables.values()), "ranks"
    )
    return _build_rank_response(ensemble_rank(tables, method.lower()))


def create_ensemble_request(request: messages.EnsembleRequest) -> Response[messages.EnsembleRequest]:
    """Return the request unchanged: it is already a valid request for the `ensemble` endpoint."""
    return Response(result=request)


def rank_fronts(request: messages.MultiobjectiveRequest) -> Response[messages.RankResult]:
    """Rank by moDSC: the energy test on the approximation sets, with runs as the permutation unit."""
    rows = []
    objective_counts: dict[str, int] = {}
    for (algorithm, problem), sets in parse_samples(request.model_dump()["data"]).items():
        for run, points in enumerate(sets):
            rows += [(algorithm, problem, run, *point) for point in points or [[np.nan]]]
            for objective_count in {len(point) for point in points}:
                if (
                    objective_counts.setdefault(problem, objective_count) != objective_count
                    or objective_count > MAX_OBJECTIVE_COUNT
                ):
                    raise InputError(
                        f"All points on {problem} must have the same number of objectives, at most "
                        f"{MAX_OBJECTIVE_COUNT}; got {objective_counts[problem]} and {objective_count}."
                    )
    table = pd.DataFrame(rows).rename(columns={0: "algorithm", 1: "problem", 2: "run"})
    run_counts = index_cells(table.drop_duplicates(["algorithm", "problem", "run"]), [])[3].astype(float)
    algorithm_count, objective_count = run_counts.shape[1], max(objective_counts.values(), default=1)
    permutation_count = compute_permutation_count(compute_bonferroni_level(request.method.alpha, algorithm_count))
    test_seconds = (algorithm_count - 1) * np.sum(5e-4 + permutation_count * run_counts * (4e-8 + 4e-10 * run_counts))
    distance_seconds = 2e-9 * objective_count * np.square(table.groupby("problem").size().astype(float)).sum()
    hypervolume_seconds = 1e-9 * np.sum(
        table.groupby(["algorithm", "problem", "run"]).size() ** (min(objective_count, 6) / 2)
    )
    _check_request_cost(
        test_seconds + distance_seconds + hypervolume_seconds + 3e-4 * run_counts.sum() + 0.01 * len(run_counts),
        "algorithms, runs or points",
    )
    fronts = extract_fronts(table)
    if request.indicator and request.indicator not in fronts.indicators:
        raise make_unknown_name_error("indicator for these objectives:", request.indicator, fronts.indicators)
    ranking = modsc_rank(fronts, indicator=request.indicator, alpha=request.method.alpha)
    return _build_rank_response(ranking.ranks, ranking.notes)


def run_omnibus_test(request: messages.OmnibusRequest) -> Response[messages.OmnibusResult]:
    """Test whether the algorithms' ranks differ over all problems."""
    name, ranks = request.method.name.lower(), parse_ranked_matrix(request.model_dump()["ranked_matrix"])
    if name not in OMNIBUS_TESTS:
        raise make_unknown_name_error("omnibus test", request.method.name, OMNIBUS_TESTS)
    if request.number_algorithms not in (None, ranks.shape[1]):
        raise InputError(f"number_algorithms is {request.number_algorithms}, but {ranks.shape[1]} are ranked.")
    if ranks.abs().max(axis=None) > ranks.shape[1]:
        raise InputError(
            f"Ranks in ranked_matrix must be at most the algorithm count, {ranks.shape[1]}; got "
            f"{ranks.abs().max(axis=None):g}."
        )
    convention = "standard" if name == "wilcoxon-signed-rank" else "dsctool"  # only "-less" is one-sided
    test_result = omnibus_test(ranks, test=OMNIBUS_TESTS[name], alpha=request.method.alpha, convention=convention)
    result = messages.OmnibusResult(
        message=f"The null hypothesis is {'' if test_result.rejected else 'not '}rejected.",
        p_value=test_result.p_value,
        t=0 if test_result.test == "wilcoxon" else test_result.statistic,
        method=request.method,
        algorithm_means=[
            messages.AlgorithmMean(algorithm=name, mean=mean) for name, mean in sorted(ranks.mean().items())
        ],
    )
    return Response(result=result)


def run_posthoc_test(request: messages.PosthocRequest) -> Response[list[messages.PosthocColumn]]:
    """Test, one-sided, whether the mean rank of `base_algorithm` is lower than that of each other algorithm."""
    means = pd.DataFrame(request.model_dump()["algorithm_means"]).set_index("algorithm")["mean"]
    if means.index.has_duplicates:
        raise InputError(f"algorithm_means lists {means.index[means.index.duplicated()][0]} twice.")
    k, n = (request.n, request.k) if request.k != len(means) else (request.k, request.n)  # IOHanalyzer may swap them
    if k != len(means) or k < 2 or not 1 <= n <= 10**9:
        raise InputError(f"Expected k >= 2 means and n >= 1, got k = {request.k}, n = {request.n}, {len(means)} means.")
    standard_error, alpha = compute_standard_error(k, n, "friedman"), request.method.alpha
    holm, hochberg = (
        compare_scores(means, standard_error, procedure, request.base_algorithm, alpha, one_sided=True).pairs
        for procedure in ("holm", "hochberg")
    )
    table = pd.DataFrame(
        {
            "ZValue": holm["z"],
            "UnadjustedPValue": holm["p_value"],
            "Holm": holm["adjusted"],
            "Hochberg": hochberg["adjusted"],
        }
    ).set_axis(holm["second"])
    result = [
        messages.PosthocColumn(
            name=name,
            algorithms=[
                messages.AlgorithmValue(algorithm=algorithm, value=value) for algorithm, value in values.items()
            ],
        )
        for name, values in table.loc[sorted(table.index, key=str.casefold)].to_dict().items()
    ]
    return Response(result=result)


def run_posthoc_test_v15(request: messages.PosthocRequest) -> Response[messages.PosthocColumns]:
    """Return the result of /dsc/service/posthoc under `adjusted_p_values`, as clients of version 1.5 expect."""
    return Response(result=messages.PosthocColumns(adjusted_p_values=run_posthoc_test(request).result))


def register_user() -> Response[str]:
    """Accept a registration request without reading or storing it. The service requires no registration."""
    return Response(result="No registration is needed.")


def _check_request_cost(estimated_seconds: float, cost_factors: str) -> None:
    if estimated_seconds > MAX_ESTIMATED_SECONDS:
        raise HTTPException(
            413,
            f"Too many {cost_factors}: the estimated CPU time of {estimated_seconds:.0f} s exceeds the limit of "
            f"{MAX_ESTIMATED_SECONDS} s per request.",
        )


def _build_rank_response(ranks: pd.DataFrame, notes: Sequence[str] = ()) -> Response[messages.RankResult]:
    methods = (
        ["wilcoxon-signed-rank-less"]
        if len(ranks.columns) == 2
        else ["friedman", "friedman-aligned-rank", "iman-davenport"]
    )
    result = messages.RankResult(
        valid_methods=methods if len(ranks) > 1 else ["Not enough problems for multiple-problem analysis!"],
        ranked_matrix=[messages.ProblemRanks.model_validate(row) for row in to_ranked_matrix(ranks)],
        number_algorithms=len(ranks.columns),
        notes=list(notes) or None,
    )
    return Response(result=result)
