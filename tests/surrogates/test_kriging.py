import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from surrolab.core import InputError
from surrolab.surrogates.kernels import RADIAL_FUNCTIONS
from surrolab.surrogates.kriging import Kriging
from surrolab.surrogates.likelihood import fit_kriging
from surrolab.surrogates.posterior import build_posterior

IS_CATEGORICAL = np.array([False, False, True])


@pytest.mark.parametrize("kernel_name", RADIAL_FUNCTIONS)
def test_gradient_matches_finite_differences(kernel_name, mixed_sample):
    x, y = mixed_sample
    model = Kriging(kernel_name, categorical=[2]).fit(x[:40], y[:40])
    gradients = np.array(model.gradient(x[40:]))
    for j, step in enumerate(np.diag([1e-5, 1e-3, 0])[:2]):
        forward, backward = (np.array(model.predict(x[40:] + sign * step, return_std=True)) for sign in (1, -1))
        assert_allclose(gradients[..., j], (forward - backward) / (2 * step[j]), rtol=1e-4, atol=1e-6)
    assert not gradients[..., 2].any()


def test_leave_one_out_equals_refitting(mixed_sample):
    x, y = mixed_sample
    model = Kriging().fit(x, y)
    refitted = [
        fit_kriging(np.delete(x, i, axis=0), np.delete(y, i), start=model.posterior_, iterations=0) for i in range(60)
    ]
    assert_allclose(
        model.leave_one_out(), [posterior.predict(x[[i]])[0] for i, posterior in enumerate(refitted)], atol=1e-8
    )


def test_update_equals_conditioning_on_all_rows(mixed_sample):
    x, y = mixed_sample
    updated = Kriging().fit(x[:40], y[:40]).update(x[40:41], y[40:41]).update(x[41:], y[41:]).posterior_
    assert_allclose(
        updated.predict_moments(x + 0.1),
        build_posterior(x, y, updated.kernel, updated.nugget).predict_moments(x + 0.1),
        1e-6,
    )


def test_predict_interpolates_duplicate_rows_without_noise(mixed_sample):
    x, y = mixed_sample
    mean, std = Kriging(noise=False).fit(x, y).update(x[:3], y[:3]).predict(x, return_std=True)
    assert_allclose(mean, y, atol=1e-5)
    assert (std > 0).all()
    assert (std < 1e-3).all()


def test_fit_recovers_noise_level_and_nominal_coverage(rng):
    x = rng.random((2600, 4))
    y = np.sin(6 * x[:, 0]) * x[:, 1] + 0.1 * rng.standard_normal(len(x))
    model = Kriging().fit(x[:600], y[:600])
    mean, std = model.predict(x[600:], return_std=True)
    assert_allclose(np.sqrt(model.posterior_.noise), 0.1, rtol=0.1)
    assert_allclose(np.mean(np.abs(mean - y[600:]) < 2 * std), 0.954, atol=0.025)


def test_intervals_reach_nominal_coverage_with_few_rows(rng):
    covered = []
    for _ in range(30):
        x = rng.random((120, 5))
        y = np.sin(x @ rng.normal(0, 2, 5)) + 0.1 * rng.standard_normal(120)
        mean, std = Kriging().fit(x[:20], y[:20]).predict(x[20:], return_std=True)
        covered.append(np.abs(mean - y[20:]) < 2 * std)
    assert 0.9 < np.mean(covered) < 0.995


@pytest.mark.parametrize(("row_count", "input_count", "frequency"), [(40, 1, 40), (120, 5, 20), (600, 2, 60)])
def test_fit_distinguishes_high_frequency_signal_from_noise(row_count, input_count, frequency, rng):
    x = rng.random((row_count + 200, input_count))
    y = np.sin(frequency * x[:, 0]) + 2 * x[:, -1]
    assert Kriging().fit(x[:row_count], y[:row_count]).score(x[row_count:], y[row_count:]) > 0.8


def test_warm_start_detects_noise_in_new_rows(rng):
    x = rng.random((100, 1))
    model = Kriging("gaussian", warm_start=True).fit(x[:15], np.sin(3 * x[:15, 0]))
    assert model.posterior_.nugget < 1e-8
    model.fit(x, np.sin(3 * x[:, 0]) + 0.1 * rng.standard_normal(100))
    assert_allclose(np.sqrt(model.posterior_.noise), 0.1, rtol=0.25)


def test_predict_accepts_text_levels_and_widens_std_for_unknown_level(mixed_sample):
    x, y = mixed_sample
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "metal": np.array(["tin", "NA", "gold"])[x[:, 2].astype(int)]})
    model = Kriging(categorical=["metal"]).fit(table, y)
    mean, std = model.predict(table, return_std=True)
    assert_allclose(mean, Kriging(categorical=IS_CATEGORICAL).fit(x, y).predict(x), atol=1e-6)
    assert (model.predict(table.assign(metal="lead"), return_std=True)[1] > std).all()


@pytest.mark.parametrize(
    ("options", "row_count", "message"),
    [
        ({"kernel": "matern"}, 5, "Did you mean 'matern52'"),
        ({"categorical": [3]}, 5, "for 2 columns"),
        ({"categorical": ["metal"]}, 5, "Unknown column 'metal'"),
        ({}, 5001, "at most 5,000 rows, got 5,001. Use SparseGP"),
    ],
)
def test_fit_rejects_invalid_input(options, row_count, message, rng):
    with pytest.raises(InputError, match=message):
        Kriging(**options).fit(rng.random((row_count, 2)), rng.random(row_count))


def test_noise_free_kriging_interpolates_mean_of_replicates():
    model = Kriging(noise=False).fit([[3], [1], [0], [1 + 1e-12], [2]], [0, 1, 0, 3, 1])
    means, stds = model.predict([[0], [1], [2], [3], [2.5]], return_std=True)
    assert_allclose(means[:4], [0, 2, 1, 0], atol=1e-6)
    assert stds[:4].max() < 1e-3 < stds[4] < 2
    assert_allclose(model.leave_one_out()[[1, 3]], [3, 1])
    assert_allclose(model.update([[1], [4]], [5, 2]).predict([[1], [4]]), [3, 2], atol=1e-6)


def test_kriging_does_not_depend_on_unit_of_constant_input(rng):
    x = np.column_stack([rng.random(12), np.ones(12)])
    predictions = [Kriging().fit(x * [1, unit], np.sin(5 * x[:, 0])).predict([[0.3, 2 * unit]]) for unit in (1e-3, 1e3)]
    assert_allclose(*predictions, atol=1e-6)
