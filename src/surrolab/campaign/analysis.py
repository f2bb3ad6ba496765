"""What a campaign's results imply: the best experiments, the predicted optimum, and the value of another round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from surrolab.campaign.result import select_best_rows
from surrolab.core import Bools, Floats, Ints, create_rng
from surrolab.experiments.table import MAX_ROW_COUNT, ExperimentTable
from surrolab.optimizers.engine.candidates import SearchDomain
from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.history import Evaluation
from surrolab.optimizers.journal.state import JournalState, append_columns
from surrolab.problems.dominance import compute_violation
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.space import Space
from surrolab.surrogates.output_model import OutputModel, fit_output_model

INTERVAL_LEVELS = (0.5, 0.025, 0.975)  # the median, and the ends of a 95% interval
MIN_IMPROVEMENT_FRACTION = 0.01  # of an objective's observed range; a smaller gain is not worth a round
MIN_IMPROVEMENT_PROBABILITY = 0.1  # below this, for every design, another round is unlikely to gain anything
_CONSTRAINT_LEVEL = 0.9  # the posterior probability with which the predicted optimum satisfies each constraint
_SAMPLE_COUNT, _DRAW_COUNT, _SHORTLIST_SIZE = 500, 40, 1000


@dataclass(frozen=True, eq=False)
class CampaignAnalysis:
    """The conclusions from `experiments`, each computed on first use. Those that need a model are None without one.

    `suggestions` (m, d) are the designs to be run next.
    """

    experiments: ExperimentTable
    suggestions: Floats
    max_model_row_count: int = MAX_ROW_COUNT

    @cached_property
    def model_rows(self) -> Ints:
        """The indices of the rows that train the models. Of too many: the best, and a sample of the others."""
        if (row_count := len(self.values)) <= self.max_model_row_count:
            return np.arange(row_count)
        rows = create_rng(0, "model rows").permutation(row_count)
        objective_count = len(self.experiments.output_spec.objectives)
        ranks = np.argsort(np.argsort(self.values[:, :objective_count], axis=0), axis=0).min(axis=1)
        best = np.lexsort((ranks, compute_violation(self.values, objective_count)))[: self.max_model_row_count // 4]
        return np.sort(np.concatenate([best, rows[~np.isin(rows, best)]])[: self.max_model_row_count])

    @cached_property
    def models(self) -> dict[str, OutputModel | None]:
        """The model of each measured output, from `model_rows`."""
        table, rows = self.experiments, self.model_rows
        return {
            name: fit_output_model(
                table.space,
                table.designs[rows],
                values[rows],
                stds=table.stds[name][rows] if name in table.stds else None,
                censoring=table.censoring[name][rows] if name in table.censoring else None,
                related=[(designs, outputs[name]) for designs, outputs in table.related],
            )
            for name, values in table.outputs.items()
        }

    @cached_property
    def constant_outputs(self) -> dict[str, float]:
        """The outputs that have always met their constraints with one value, such as an undetected impurity."""
        table, constants = self.experiments, {}
        for name in table.outputs.keys() - table.output_spec.objectives.keys():
            y, (low, high) = table.outputs[name], table.output_spec.get_bounds(name)
            directions = table.censoring.get(name, np.zeros(len(y)))
            is_undecided = np.isfinite(np.where(directions < 0, low, high)[directions != 0]).any()
            if len(values := np.unique(y[np.isfinite(y)])) == 1 and low <= values[0] <= high and not is_undecided:
                constants[name] = values.item()
        return constants

    @property
    def has_models(self) -> bool:
        """Whether each output has a model or is one of `constant_outputs`."""
        return all(model or name in self.constant_outputs for name, model in self.models.items())

    @cached_property
    def outputs(self) -> dict[str, Floats]:
        """The measured and computed outputs (n,) by name, NaN in the rows that failed or are pending."""
        table = self.experiments
        outputs = {**table.outputs, **table.output_spec.compute_formulas(table.designs)}
        return {name: np.where(table.is_measured & ~table.is_failed, y, np.nan) for name, y in outputs.items()}

    @cached_property
    def values(self) -> Floats:
        """The objectives to minimize and the constraints (n, k), NaN in the rows outside the space."""
        table = self.experiments
        values = table.output_spec.encode_outputs(self.outputs, table.censoring)
        return np.where(table.is_in_space[:, None], values, np.nan)

    @cached_property
    def best_rows(self) -> tuple[list[int], bool]:
        """The indices of the best measured rows and whether they are feasible, as `select_best_rows` defines them."""
        return select_best_rows(self.values, len(self.experiments.output_spec.objectives))

    @property
    def best(self) -> pd.DataFrame:
        """The best feasible experiment or the Pareto front, as measured. Empty if none is feasible."""
        rows, is_feasible = self.best_rows
        return self.tabulate_rows(rows if is_feasible else [])

    @cached_property
    def optimal_designs(self) -> Floats:
        """For each objective, the design with the best predicted median that probably satisfies the constraints."""
        return self._optimize_quantile(0.5, _CONSTRAINT_LEVEL)

    @property
    def predicted_optimum(self) -> pd.DataFrame | None:
        """`optimal_designs` with the columns of `predict`, indexed by objective."""
        if not self.has_models:
            return None
        table = self.tabulate_predictions(self.optimal_designs)
        return table.set_axis(list(self.experiments.output_spec.objectives))

    @cached_property
    def importance(self) -> pd.DataFrame | None:
        """The fraction of each output's total-effect variance (Jansen's estimator) that is due to each free input."""
        space, rng = self.experiments.space, create_rng(0, "importance")
        if not self.has_models or not len(columns := np.flatnonzero(space.upper > space.lower)):
            return None
        x = space.sample(_SAMPLE_COUNT, rng)
        perturbed = np.repeat(x[None], len(columns) + 1, axis=0)
        perturbed[np.arange(1, len(perturbed)), :, columns] = x[rng.permutation(len(x))][:, columns].T
        medians = self._predict_quantiles(space.canonicalize(perturbed.reshape(-1, len(space))), (0.5,))
        effects = {name: medians[name].reshape(len(perturbed), -1) for name, m in self.models.items() if m}
        variances = {name: ((y[1:] - y[0]) ** 2).mean(axis=1) for name, y in effects.items()}
        table = pd.DataFrame(variances, index=[space.names[column] for column in columns])
        return (table / table.sum()).fillna(0)

    @cached_property
    def improvement_probability(self) -> float | None:
        """The largest posterior probability that an untried design is feasible and improves on the best ones.

        An improvement exceeds `MIN_IMPROVEMENT_FRACTION` of the observed range, so that convergence gives 0.
        """
        if not self.has_models:
            return None
        table, rng, (rows, is_feasible) = self.experiments, create_rng(0, "improvement"), self.best_rows
        output_spec, objective_count = table.output_spec, len(table.output_spec.objectives)
        optimistic_designs = self._optimize_quantile(MIN_IMPROVEMENT_PROBABILITY, 0.5)
        x = np.vstack(
            [self.suggestions, self.optimal_designs, optimistic_designs, table.space.sample(_SAMPLE_COUNT, rng)]
        )
        tried_designs = set(map(tuple, table.designs[~table.is_pending].tolist()))
        if not len(x := x[[tuple(design) not in tried_designs for design in x.tolist()]]):
            return 0.0
        quantiles = self._predict_quantiles(x, tuple((np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT))
        draws = output_spec.encode_outputs({name: rng.permutation(y) for name, y in quantiles.items()})
        is_improvement: Bools = (draws[..., objective_count:] <= 0).all(axis=-1) & ~self._is_near_failure(x)
        if is_feasible:
            observed = output_spec.encode_outputs(self.outputs)[:, :objective_count]
            margins = MIN_IMPROVEMENT_FRACTION * (np.nanmax(observed, axis=0) - np.nanmin(observed, axis=0))
            # The model's estimates, since the best measurements are biased by their noise.
            for incumbent in output_spec.encode_outputs(self._predict_quantiles(table.designs[rows], (0.5,)))[0]:
                is_improvement &= (draws[..., :objective_count] < incumbent[:objective_count] - margins).any(axis=-1)
        return float(is_improvement.mean(axis=0).max())

    @cached_property
    def held_out(self) -> dict[str, Floats]:
        """For each modeled output, the measurements and their held-out `INTERVAL_LEVELS` quantiles, (4, rows)."""
        tables = {
            name: np.vstack([self.experiments.outputs[name][self.model_rows], model.predict_held_out(INTERVAL_LEVELS)])
            for name, model in self.models.items()
            if model
        }
        return {name: table[:, np.isfinite(table).all(axis=0)] for name, table in tables.items()}

    @property
    def accuracy(self) -> dict[str, dict[str, float]]:
        """For each modeled output, the `rmse`, `r2` and interval `coverage` of the held-out predictions."""
        return {
            name: {
                "rmse": float(np.sqrt(np.mean((y - medians) ** 2))),
                "r2": float(1 - np.mean((y - medians) ** 2) / y.var()),
                "coverage": float(np.mean((lows <= y) & (y <= highs))),
            }
            for name, (y, medians, lows, highs) in self.held_out.items()
        }

    @cached_property
    def candidate_predictions(self) -> pd.DataFrame:
        """`predict` for each row of the table of candidates."""
        assert self.experiments.candidates is not None
        return self.predict(self.experiments.candidates)

    @cached_property
    def _search_space(self) -> Space:
        """The space or, of a large table of candidates, the rows with the best predictions and a random sample."""
        space, output_spec, x = self.experiments.space, self.experiments.output_spec, self.experiments.candidates
        if x is None or len(x) <= 20 * _SHORTLIST_SIZE:
            return space
        predictions, shortlist = self.candidate_predictions, [space.sample(_SHORTLIST_SIZE, create_rng(0, "shortlist"))]
        probabilities = predictions[self.probability_column].to_numpy() if output_spec.constraints else np.ones(len(x))
        for name in output_spec.objectives:
            for column in predictions.columns.intersection([name, f"{name} low", f"{name} high"]):
                losses = output_spec.encode_objective(name, predictions[column].to_numpy())
                for level in (0.5, _CONSTRAINT_LEVEL)[: 1 + bool(output_spec.constraints)]:
                    scores = np.where(probabilities >= level, losses, 1e200 * (2 - probabilities))
                    scores[~self.experiments.is_allowed_candidate] = np.inf
                    shortlist.append(x[np.argpartition(scores, _SHORTLIST_SIZE)[:_SHORTLIST_SIZE]])
        return Space(space.variables, space.limits, np.vstack(shortlist))

    @property
    def probability_column(self) -> str:
        """The name of the column of `predict` that has the probability of satisfying the constraints."""
        output_spec = self.experiments.output_spec
        return append_columns([*output_spec.names, *output_spec.formulas], "probability")[-1]

    def predict(self, x: Floats) -> pd.DataFrame:
        """Return NAME, "NAME low" and "NAME high" for a new measurement of each output at the designs `x` (m, d).

        With output constraints, `probability` is that of satisfying all of them. An output without a model gives NaN.
        """
        output_spec, probabilities = self.experiments.output_spec, np.ones(len(x))
        columns: dict[str, Floats] = {}
        for name, model in self.models.items():
            quantiles = model.predict_quantiles(x, INTERVAL_LEVELS) if model else np.full((3, len(x)), np.nan)
            columns |= dict(zip((name, f"{name} low", f"{name} high"), quantiles, strict=True))
            if name in self.constant_outputs:  # Laplace's rule of succession
                probabilities *= 1 - 1 / (np.isfinite(self.experiments.outputs[name]).sum() + 2)
            elif np.isfinite(bounds := output_spec.get_bounds(name)).any():
                low_cdf, high_cdf = (_predict_cdf(model, x, bound) for bound in bounds)
                probabilities *= high_cdf - low_cdf
        columns |= output_spec.compute_formulas(x)
        return pd.DataFrame(columns | ({self.probability_column: probabilities} if output_spec.constraints else {}))

    def tabulate_predictions(self, x: Floats) -> pd.DataFrame:
        """Return the designs `x` (m, d) by name, followed by the columns of `predict`."""
        return self.experiments.space.decode_table(x).join(self.predict(x), suffixes=("", "_"))

    def tabulate_rows(self, rows: list[int]) -> pd.DataFrame:
        """Return the inputs and outputs of the experiments at the indices `rows`, indexed by their row numbers."""
        table = self.experiments.space.decode_table(self.experiments.designs[rows])
        table = table.join(pd.DataFrame({name: values[rows] for name, values in self.outputs.items()}))
        return table.set_axis([self.experiments.row_numbers[row] for row in rows])

    def _is_near_failure(self, x: Floats) -> Bools:
        """Return whether the nearest finished experiment to each design failed. The models know only the successes."""
        table, space = self.experiments, self.experiments.space
        if not table.is_failed.any():
            return np.zeros(len(x), dtype=bool)
        scales = np.where(space.categorical, space.upper + 1, 1)  # so that two categories are at least 1 apart
        tree = KDTree(scales * space.to_unit(table.designs[~table.is_pending]))
        return np.asarray(table.is_failed[~table.is_pending][tree.query(scales * space.to_unit(x))[1]])

    def _predict_quantiles(self, x: Floats, levels: tuple[float, ...]) -> Mapping[str, Floats]:
        """Return the quantiles (len(levels), m) of each output's noise-free value, formulas included."""
        formulas = self.experiments.output_spec.compute_formulas(x)
        formulas |= {name: np.full(len(x), value) for name, value in self.constant_outputs.items()}
        return {
            **{name: np.tile(values, (len(levels), 1)) for name, values in formulas.items()},
            **{name: m.predict_quantiles(x, levels, with_noise=False) for name, m in self.models.items() if m},
        }

    def _optimize_quantile(self, objective_level: float, constraint_level: float) -> Floats:
        """Return, for each objective, the design that minimizes its quantile subject to the constraints' quantile."""
        table, rng = self.experiments, create_rng(0, "optimum")
        output_spec, objective_count = table.output_spec, len(table.output_spec.objectives)
        levels = tuple(sorted({objective_level, 1 - objective_level, constraint_level, 1 - constraint_level}))
        objective_rows = [levels.index(objective_level), levels.index(1 - objective_level)]
        constraint_rows = [levels.index(constraint_level), levels.index(1 - constraint_level)]
        scales = np.array([np.nanstd(self.outputs[name]) or 1 for name, _, _ in output_spec.constraints])
        observations = Observations(output_spec.create_task(self._search_space, 1))  # empty: a tried design may be best
        centers = table.designs[self.best_rows[0]]

        def optimize_objective(index: int) -> Floats:
            def compute_score(x: Floats) -> Floats:
                values = output_spec.encode_outputs(self._predict_quantiles(x, levels))
                violations = np.maximum(values[constraint_rows, :, objective_count:].max(axis=0), 0) @ (1 / scales)
                violations += 1e6 * self._is_near_failure(x)
                return np.where(
                    violations > 0, -1e200 * (1 + violations), -values[objective_rows, :, index].min(axis=0)
                )

            design = SearchDomain(observations, rng).maximize_acquisition(compute_score, centers)
            candidates = np.vstack([centers, table.space.sample(1, rng) if design is None else design])
            return np.asarray(candidates[compute_score(candidates).argmax()])

        return np.array([optimize_objective(index) for index in range(objective_count)])


def analyze_journal(
    journal: JournalState, space: Space, output_spec: OutputSpec, related: Sequence[Sequence[Evaluation]] = ()
) -> CampaignAnalysis:
    """Return the analysis of the results in `journal`, with its pending trials as the suggestions."""
    trials, names = journal.get_results(), output_spec.names
    pending_trials = journal.get_trials("pending")
    if fidelity := journal.fidelity:  # only the target level counts, and the others are related results
        name, space = space.names[fidelity.column], fidelity.fix_target(space)
        at_target = [replace(trial, x=trial.x | {name: fidelity.levels[-1]}) for trial in trials]
        pairs = [
            (trial.x[name], row.to_evaluation(space, output_spec)) for trial, row in zip(trials, at_target, strict=True)
        ]
        related = [[row for row_level, row in pairs if row_level == level] for level in fidelity.levels[:-1]]
        trials, pending_trials = (
            [t for t in ts if t.x[name] == fidelity.levels[-1]] for ts in (trials, pending_trials)
        )
    evaluations = [trial.to_evaluation(space, output_spec) for trial in trials]

    def collect_columns(rows: Sequence[Mapping[str, float | None] | None], default: float) -> dict[str, Floats]:
        return {name: np.array([(row or {}).get(name, default) for row in rows], dtype=float) for name in names}

    def collect_results(rows: Sequence[Evaluation]) -> tuple[Floats, dict[str, Floats]]:
        designs = np.array([row.x for row in rows]).reshape(-1, len(space))
        return designs, collect_columns([row.outputs for row in rows], np.nan)

    designs, outputs = collect_results(evaluations)
    experiments = ExperimentTable(
        space=space,
        output_spec=output_spec,
        designs=designs,
        outputs=outputs,
        is_failed=np.array([row.error is not None for row in evaluations], dtype=bool),
        row_numbers=[trial.id for trial in trials],
        stds=collect_columns([row.stds for row in evaluations], np.nan),
        censoring=collect_columns([row.censoring for row in evaluations], 0),
        related=list(map(collect_results, related)),
    )
    pending_designs = [space.encode(trial.x) for trial in pending_trials]
    return CampaignAnalysis(experiments, np.array(pending_designs).reshape(-1, len(space)))


def _predict_cdf(model: OutputModel | None, x: Floats, value: float) -> Floats | float:
    if np.isinf(value):
        return float(value > 0)
    return model.predict_cdf(x, value) if model else np.nan
