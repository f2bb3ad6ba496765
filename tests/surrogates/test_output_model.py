import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surrolab import Categorical, Real, Space
from surrolab.surrogates.output_model import fit_output_model

SQUARE = Space.box([(0, 1)] * 2)
INTERVAL = (0.025, 0.975)


def compute_wave(x):
    return np.sin(5 * x[:, 0]) + 2 * x[:, 1] ** 2


def predict_medians(model, x):
    return model.predict_quantiles(x, [0.5])[0]


def compute_rmse(model, x, expected):
    return np.sqrt(np.mean((predict_medians(model, x) - expected) ** 2))


@pytest.mark.parametrize(("row_count", "dimension"), [(8, 3), (20, 6), (70, 4)])
def test_intervals_cover_new_measurements_at_nominal_level(row_count, dimension, rng):
    coverages = []
    for _ in range(25):
        x = rng.random((row_count + 100, dimension))
        y = np.abs(x - rng.random(dimension)).sum(axis=1) + 0.3 * np.sin(7 * x[:, 0]) + rng.normal(0, 0.1, len(x))
        model = fit_output_model(Space.box([(0, 1)] * dimension), x[100:], y[100:])
        low, high = model.predict_quantiles(x[:100], INTERVAL)
        coverages.append((low <= y[:100]) & (y[:100] <= high))
    assert 0.9 <= np.mean(coverages) <= 0.98


def test_intervals_are_positive_and_narrow_near_minimum_of_skewed_output(rng):
    x = rng.random((40, 2))
    model = fit_output_model(SQUARE, x, 10 ** (4 * ((x - 0.4) ** 2).sum(axis=1) + rng.normal(0, 0.02, 40)))
    low, high = model.predict_quantiles(np.array([[0.4, 0.4]]), INTERVAL)[:, 0]
    assert 0 <= low < 1 < high < 3
    assert model.predict_quantiles(rng.random((200, 2)), [1e-6]).min() >= 0


@pytest.mark.parametrize("with_noise", [True, False])
def test_predict_cdf_inverts_predict_quantiles(with_noise, rng):
    x, queries = rng.random((2, 30, 2))
    model = fit_output_model(SQUARE, x, np.exp(2 * compute_wave(x) + rng.normal(0, 0.1, 30)) - 5)
    quantiles = model.predict_quantiles(queries, [0.8], with_noise=with_noise)[0]
    assert_allclose(model.predict_cdf(queries, quantiles, with_noise=with_noise), 0.8)


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e30, 0), (-3, 1e4)])
def test_predictions_are_equivariant_to_unit_of_output(scale, offset, rng):
    x, queries = rng.random((2, 20, 2))
    y = compute_wave(x) + rng.normal(0, 0.1, 20)
    actual = predict_medians(fit_output_model(SQUARE, x, offset + scale * y), queries)
    assert_allclose((actual - offset) / scale, predict_medians(fit_output_model(SQUARE, x, y), queries), atol=1e-4)


@pytest.mark.parametrize("observed", [[1.0] * 20, [1.0, 3.0] * 10])
def test_predictions_do_not_depend_on_unit_of_fixed_variable(observed, rng):
    x, predictions = np.column_stack([rng.random(20), observed]), []
    for unit in (1e-3, 1e3):
        space = Space([Real("a", 0, 1), Real("scale", 10 * unit, 10 * unit)])
        model = fit_output_model(space, x * [1, unit], np.sin(5 * x[:, 0]))
        predictions.append(predict_medians(model, np.array([[0.31, 10 * unit], [0.94, 10 * unit]])))
    assert_allclose(*predictions, atol=1e-4)
    assert predictions[0][0] > predictions[0][1] + 0.5


@pytest.mark.parametrize("error", [-1e4, -5, 5, 1e4])
def test_predictions_resist_one_outlier(error, rng):
    x, queries = rng.random((2, 40, 2))
    y = compute_wave(x) + rng.normal(0, 0.05, 40)
    y[np.abs(x - 0.5).sum(axis=1).argmin()] += error
    assert compute_rmse(fit_output_model(SQUARE, x, y), queries, compute_wave(queries)) < 0.12


def test_single_hit_of_screen_is_not_an_outlier(rng):
    space = Space([Categorical("ligand", range(12)), Categorical("base", range(4)), Categorical("solvent", range(4))])
    x, y = rng.permutation(space.enumerate_designs())[:24], np.append(80, rng.exponential(2, 23))
    model = fit_output_model(space, x, y)
    assert model.predict_quantiles(x[:1], [0.975])[0, 0] > 70
    assert model.predict_quantiles(x[:0], INTERVAL).shape == (2, 0)


def test_known_stds_reduce_weight_of_imprecise_rows(rng):
    x, queries = rng.random((2, 60, 2))
    stds = np.tile([0.02, 1.0], 30)
    y = rng.normal(compute_wave(x), stds)
    weighted, unweighted = (fit_output_model(SQUARE, x, y, stds=known) for known in (stds, None))
    expected = compute_wave(queries)
    assert compute_rmse(weighted, queries, expected) < compute_rmse(unweighted, queries, expected) / 2


@pytest.mark.parametrize("sign", [-1, 1])
def test_censored_rows_are_predicted_beyond_their_limit(sign, rng):
    x = rng.random((50, 2))
    y = x.sum(axis=1) + rng.normal(0, 0.03, 50)
    model = fit_output_model(SQUARE, x, sign * np.minimum(y, 1.1), censoring=sign * (y > 1.1))
    assert sign * predict_medians(model, np.array([[0.8, 0.8], [0.3, 0.3]])) == pytest.approx([1.6, 0.6], abs=0.15)


@pytest.mark.parametrize("has_descriptors", [True, False])
def test_descriptors_distinguish_untried_levels(has_descriptors, rng):
    polarities = rng.permutation(np.linspace(0, 1, 16))
    descriptors = {
        level: {"polarity": p, "constant": 1, "irrelevant": rng.random()} for level, p in enumerate(polarities)
    }
    space = Space([Categorical("solvent", range(16), descriptors=descriptors if has_descriptors else None)])
    levels = np.arange(16.0)[:, None]
    predictions = predict_medians(fit_output_model(space, levels[:10], 5 * polarities[:10]), levels[10:])
    assert np.corrcoef(predictions, polarities[10:])[0, 1] > 0.9 if has_descriptors else np.ptp(predictions) < 1e-9


def test_predictions_ignore_value_of_inactive_variable(rng):
    space = Space([Categorical("additive", ["none", "salt"]), Real("dose", 0, 1, active_if="additive != 'none'")])
    x = space.sample(20, rng)
    model = fit_output_model(space, x, np.where(x[:, 0] == 0, 0.5, x[:, 1]))
    predictions = predict_medians(model, np.array([[0, 0], [0, 1], [1, 0.1], [1, 0.9]]))
    assert_allclose(predictions, [0.5, 0.5, 0.1, 0.9], atol=0.02)


def test_control_at_zero_does_not_collapse_log_scale(rng):
    space = Space([Real("dose", 1e-3, 1, log=True)])
    x = np.vstack([[0], space.sample(15, rng)])
    model = fit_output_model(space, x, np.append(0, np.sin(np.log(x[1:, 0]))) + rng.normal(0, 0.02, 16))
    assert predict_medians(model, np.exp([[-4.7], [-1.6]])) == pytest.approx([1, -1], abs=0.15)


def test_lengths_identify_three_active_variables_of_fifty(rng):
    x = rng.random((80, 50))
    model = fit_output_model(Space.box([(0, 1)] * 50), x, compute_wave(x) * (1 + x[:, 2]))
    assert set(model.lengths.argsort()[:3]) == {0, 1, 2}


def test_related_rows_help_and_shuffled_rows_do_little_harm(rng):
    errors = []
    for _ in range(8):
        x, related_x, queries = rng.random((6, 2)), rng.random((50, 2)), rng.random((50, 2))
        related_y = 100 + 30 * (compute_wave(related_x) + 0.3 * related_x[:, 0])
        options = [[], [(related_x, related_y)], [(related_x, rng.permutation(related_y))]]
        models = [fit_output_model(SQUARE, x, compute_wave(x), related=related) for related in options]
        errors.append([compute_rmse(model, queries, compute_wave(queries)) for model in models])
    alone, related, shuffled = np.mean(errors, axis=0)
    assert related < alone / 2
    assert shuffled < 1.2 * alone


def test_predict_held_out_skips_missing_rows_and_does_not_leak_replicates(rng):
    x, y = rng.random((20, 2)).repeat(2, axis=0), rng.normal(size=20).repeat(2)
    y[3] = np.nan
    (medians,) = fit_output_model(SQUARE, x, y).predict_held_out([0.5])
    assert_array_equal(np.isnan(medians), np.isnan(y))
    assert np.nanstd(medians - y) > 0.8 * np.nanstd(y)


def test_fit_output_model_returns_none_with_too_few_designs_or_constant_values(rng):
    assert fit_output_model(SQUARE, rng.random((4, 2)).repeat(3, axis=0), rng.random(12)) is None
    assert fit_output_model(SQUARE, rng.random((9, 2)), np.ones(9)) is None
