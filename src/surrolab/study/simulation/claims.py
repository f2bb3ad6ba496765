"""The claims on the slides of Zaefferer et al., and the values that the paper's section quotes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from surrolab.study.claims import Claim
from surrolab.study.simulation.case_study import ESTIMATION, FULL_SPACE, INTERPOLATION, KINDS, TRUTH, join_truth

APTAMERS = "aptamers"  # the name of the slides' landscape, if `simulation.aptamers` is set
MEASURES = ["local_optima", "correlation_length", "fdc", "subspace_optima"]
_TRAINING_SIZE, _POINT_COUNT = 100, 1000  # as on the slides
_MIN_SET_COUNT, _MIN_RUN_COUNT = 3, 20
_make_claim = partial(Claim, paper="Zaefferer et al. (2017)")


def summarize_fidelity(measures: pd.DataFrame) -> dict[int, object]:
    """Return, by training size and kind, the mean error of each training set's median measures."""
    keys = ["landscape", "kind", "training", "set"]
    rows = join_truth(measures.groupby(keys)[[*MEASURES, "accuracy"]].median().reset_index(), ["landscape"])
    errors = rows.assign(
        factor=np.log(rows["local_optima"] / rows["local_optima_true"]).abs(),
        length=(rows["correlation_length"] / rows["correlation_length_true"] - 1).abs(),
        fdc=(rows["fdc"] - rows["fdc_true"]).abs(),
    )
    means = errors.groupby(["training", "kind"])[["factor", "length", "fdc", "accuracy"]].mean()
    means["factor"] = np.exp(means["factor"])
    return {int(size): means.loc[size].to_dict("index") for size in means.index.unique("training")}


def evaluate_landscape_claims(measures: pd.DataFrame, point_count: int) -> Iterator[Claim]:
    """Yield the claims on landscape measures. They are testable only with the slides' training size and m."""
    rows = measures[(measures["training"] == _TRAINING_SIZE) | (measures["kind"] == TRUTH)]
    is_testable = point_count == _POINT_COUNT and rows["set"].max() >= _MIN_SET_COUNT
    requirement = f"This needs {_MIN_SET_COUNT} training sets of {_TRAINING_SIZE} sequences, and m = {_POINT_COUNT:,}."
    medians = rows.pivot_table(MEASURES, "landscape", "kind", "median", sort=False)
    medians = medians.reindex(columns=pd.MultiIndex.from_product([MEASURES, KINDS]))
    caveat = "" if APTAMERS in medians.index else "On other landscapes than the slides'."

    def format_medians(measure: str, *kinds: str) -> str:
        cells = medians[measure][list(kinds)].map(lambda x: "–" if np.isnan(x) else f"{float(f'{x:.3g}'):,g}")
        text = "; ".join(f"{' / '.join(values).replace('-', '−')} on {name}" for name, values in cells.iterrows())
        return f"{' / '.join(kinds)}: {text}"

    counts = medians["local_optima"]
    log_errors, subspace_log_errors = (
        np.log(table.div(table[TRUTH], axis=0)).abs() for table in (counts, medians["subspace_optima"])
    )
    for claim, published, measured, criterion, holds in [
        (
            "Interpolating m = 1,000 simulated points is too smooth",
            "at most 49 local optima against 6,805",
            format_medians("local_optima", INTERPOLATION, TRUTH),
            "the median count of local optima is under half the truth's on every landscape",
            counts[INTERPOLATION] < counts[TRUTH] / 2,
        ),
        (
            "That is still better than estimation from the 100 training sequences",
            "stated without a figure",
            format_medians("local_optima", INTERPOLATION, ESTIMATION),
            "its median count is nearer to the truth's on every landscape",
            log_errors[INTERPOLATION] < log_errors[ESTIMATION],
        ),
        (
            "Simulating all of a subspace restores its local optima, and estimation does not",
            "truth 16, estimation 2, simulation 10 to 19",
            format_medians("subspace_optima", TRUTH, ESTIMATION, INTERPOLATION),
            "the median count is within a factor of 2, and nearer than estimation's, on every landscape",
            (subspace_log_errors[INTERPOLATION] <= np.log(2))
            & (subspace_log_errors[INTERPOLATION] < subspace_log_errors[ESTIMATION]),
        ),
    ]:
        yield _make_claim(
            claim=claim,
            published=published,
            measured=measured,
            criterion=criterion,
            holds=bool(holds.all()) if is_testable else None,
            reason=caveat if is_testable else requirement,
        )

    aptamer_medians = medians.reindex([APTAMERS]).iloc[0]
    reason = (
        "The slides' aptamer data could not be found. With the file, set simulation.aptamers."
        if APTAMERS not in medians.index
        else ""
        if is_testable
        else requirement
    )
    for measure, label, true_value, model_value, true_tolerance, model_tolerance in [
        ("correlation_length", "correlation length", 4.5, 4.48, 0.45, 0.45),
        ("fdc", "fitness-distance correlation", -0.32, -0.37, 0.02, 0.09),
        ("local_optima", "count of local optima", 6805, 25, 68, 24),
    ]:
        is_within_tolerance = (
            abs(aptamer_medians[measure, TRUTH] - true_value) <= true_tolerance
            and abs(aptamer_medians[measure, INTERPOLATION] - model_value) <= model_tolerance
        )
        yield _make_claim(
            claim=f"The aptamers' {label}, and the model's",
            published=f"{true_value:,g} / {'at most 49' if measure == 'local_optima' else model_value}",
            measured=format_medians(measure, TRUTH, INTERPOLATION),
            criterion=f"the truth within {true_tolerance:g}, and the model's median from "
            f"{model_value - model_tolerance:.3g} to {model_value + model_tolerance:.3g}",
            holds=None if reason else bool(is_within_tolerance),
            reason=reason,
        )


def evaluate_conditioning_claim(curves: pd.DataFrame) -> Claim:
    """Check that the conditional simulations among the example's `curves` interpolate the training data."""
    pairs = curves[curves["kind"] == "conditional"].merge(curves[curves["kind"] == "data"], on="x")
    relative_error = (pairs["y_x"] - pairs["y_y"]).abs().max() / np.ptp(pairs["y_y"].to_numpy())
    return _make_claim(
        claim="Conditional simulation reproduces the training data",
        published="shown in one dimension",
        measured=f"missed by at most {relative_error:.0e} of their range",
        criterion="missed by less than 0.001 of their range",
        holds=bool(relative_error < 1e-3),
    )


def evaluate_performance_claim(prediction_errors: pd.DataFrame, run_count: int) -> Claim:
    """Check that simulation predicts the optimizers' performance with a lower error than estimation."""
    errors, is_testable = prediction_errors["error"], run_count >= _MIN_RUN_COUNT
    return _make_claim(
        claim="Simulation predicts the performance of optimizers better than estimation",
        published="shown in plots",
        measured=f"error in the log rank: {errors[INTERPOLATION]:.2f} against {errors[ESTIMATION]:.2f} "
        f"(whole space: {errors[FULL_SPACE]:.2f})",
        criterion="the m-point simulation's mean error is the smaller",
        holds=bool(errors[INTERPOLATION] < errors[ESTIMATION]) if is_testable else None,
        reason="A re-design: the slides' optimizers and settings are unknown."
        if is_testable
        else f"This needs {_MIN_RUN_COUNT} runs of each optimizer on each kind of stand-in.",
    )
