import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import pearsonr

from surrolab.core import InputError
from surrolab.evidence import RULES
from surrolab.surrogates.estimators import MARS, RBF, Mixture, Polynomial
from surrolab.surrogates.kriging import Kriging
from surrolab.surrogates.mixture import compute_metrics, select_mixture


@pytest.fixture
def sample(rng):
    x = rng.random((30, 3))
    return x, np.abs(x[:, 0] - 0.4) + np.sin(3 * x[:, 1]) * x[:, 2] + 0.05 * rng.standard_normal(30)


def make_members(**cv_predictions):
    return {name: (None, predictions) for name, predictions in cv_predictions.items()}


@pytest.mark.parametrize("n", [8, 9])
def test_compute_metrics_matches_scipy_and_numpy(n, rng):
    y, predictions = rng.random((2, n))
    errors = np.abs(y - predictions)
    expected = [pearsonr(y, predictions).statistic, np.sqrt(np.mean(errors**2)), errors.max(), np.median(errors)]
    assert_allclose(compute_metrics(predictions[None], y)[:, 0], expected)


def test_dempster_gives_eight_times_the_weight_for_half_the_error(rng):
    y, errors = rng.random(20), 1e-3 * rng.standard_normal(20)
    pignistic = select_mixture(make_members(a=y + errors, b=y + 2 * errors), y, rule="dempster").pignistic
    assert pignistic["a"] / pignistic["b"] == pytest.approx(8, rel=1e-3)


@pytest.mark.parametrize("rule", RULES)
def test_selection_mixes_models_with_canceling_errors_and_excludes_inaccurate_one(rule, rng):
    y, errors = rng.random(20), 0.01 * rng.standard_normal(20)
    members = make_members(over=y + errors, under=y - errors, poor=y + 0.1 * rng.standard_normal(20))
    assert select_mixture(members, y, rule=rule).weights == pytest.approx({"over": 0.5, "under": 0.5}, abs=0.01)
    assert select_mixture(members, y, rule=rule, mix=False).choice in ("over", "under")


def test_dempster_yager_and_inagaki_select_same_single_model(rng):
    """The study relies on this to benchmark only one of these rules in the single form."""
    y = rng.random(10)
    for _ in range(20):
        members = make_members(**{name: y + 0.3 * rng.standard_normal(10) for name in "abcd"})
        assert (
            len({select_mixture(members, y, rule=rule, mix=False).choice for rule in ("dempster", "yager", "inagaki")})
            == 1
        )


@pytest.mark.parametrize("rule", RULES)
def test_predict_equals_weighted_sum_of_highest_belief_candidate(rule, sample, rng):
    model, x_test = Mixture(rule).fit(*sample), rng.random((10, 3))
    estimators = {"kriging": Kriging(), "rbf": RBF(), "polynomial": Polynomial(), "mars": MARS(1)}
    expected = sum(weight * estimators[name].fit(*sample).predict(x_test) for name, weight in model.weights_.items())
    assert_allclose(model.predict(x_test), expected)
    table = model.candidates_
    assert len(table) == 15
    assert table["belief"].idxmax() == "+".join(model.weights_)
    assert (table["belief"] <= table["plausibility"]).all()
    assert table["rmse"].iloc[0] == pytest.approx(np.sqrt(np.mean((model.leave_one_out() - sample[1]) ** 2)))
    betp = np.array([model.model_.pignistic[name] for name in model.weights_])
    assert_allclose(list(model.weights_.values()), betp / betp.sum())


@pytest.mark.parametrize("rule", RULES)
def test_fit_selects_only_exact_model(rule, sample):
    x = sample[0]
    assert Mixture(rule).fit(x, x[:, 0] * x[:, 1] + x[:, 2] ** 2).weights_ == {"polynomial": 1}


def test_predict_returns_constant_target(sample):
    assert_allclose(Mixture().fit(sample[0], np.full(30, 2.5)).predict(sample[0] / 2), 2.5)


@pytest.mark.parametrize(("models", "message"), [(["rbf", "krigin"], "Did you mean 'kriging'"), ([], "got none")])
def test_fit_rejects_invalid_models(models, message, sample):
    with pytest.raises(InputError, match=message):
        Mixture(models=models).fit(*sample)
