import pytest

from surrolab import InputError
from surrolab.benchmarking.preflight import check_benchmarks
from surrolab.benchmarking.specs import make_slug, parse_optimizer_specs, parse_problem_specs
from surrolab.config.benchmark import UserBenchmarkConfig
from surrolab.config.bundle import BUNDLE


def check_race(optimizers=("evolution",), problems=("branin",), **keys):
    keys = {"budget": 1000, "repetitions": 2, "block": 2} | keys
    settings = UserBenchmarkConfig(optimizers=["random", *optimizers], problems=problems, **keys).model_dump()
    settings["optimizers"] = parse_optimizer_specs(settings["optimizers"], "race.optimizers")
    settings["problems"] = parse_problem_specs(settings["problems"], "race.problems")
    check_benchmarks({"main": settings | {"key": "race"}})


@pytest.mark.parametrize(
    ("optimizers", "message"),
    [
        (["krigging"], "Did you mean 'kriging'"),
        (["random", "random"], "race.optimizers.*'random'"),
        (["missing.py:Optimizer"], "Cannot find 'missing.py'"),
        ([f"{BUNDLE}/examples/race/my_optimizers.py:OnePlusOen"], "Did you mean 'OnePlusOne'"),
        ([{"method": "nsga2", "options": {"populaton": 5}}], "Did you mean 'population'"),
        ([{"method": "nsga2", "options": {"population": -5}}], "population"),
        ([{"method": f"{BUNDLE}/examples/race/my_optimizers.py:OnePlusOne", "options": {"stepp": 1}}], "'step'"),
        ([{"method": "pymoo_de", "options": {"pop_sise": 5}}], "Did you mean 'pop_size'"),
        ([{"method": "scipy_de", "options": {"strategy": "best"}}], "strategy"),
        ([{"method": "optuna", "options": {"sampler": "TPE"}}], "Did you mean 'TPESampler'"),
        ([{"method": "nsga2", "options": {"population": 4}, "grid": {"population": [5]}}], "both"),
        (["nsga3"], "objectives, got 1"),
    ],
)
def test_invalid_optimizer_is_rejected_before_running(optimizers, message):
    with pytest.raises(InputError, match=message):
        check_race(optimizers)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ({"source": "bbob", "options": {"function": 1}}, "Did you mean 'functions'"),
        ({"source": "bbob", "options": {"functions": "20-25", "dimension": 2}}, "functions: expected integers"),
        ({"source": "bbob", "options": {"functions": 1, "dimension": [2, 2.5]}}, "dimension: expected integers"),
        ({"source": f"{BUNDLE}/examples/race/my_problems.py:valley", "bounds": [[2, 1]]}, "valley: x1: expected"),
    ],
)
def test_invalid_problem_is_rejected_before_running(problem, message):
    with pytest.raises(InputError, match=message):
        check_race(problems=[problem])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"control": "randon"}, "Did you mean 'random'"),
        ({"scales": {"brannin": {"ideal": [0]}}}, "Did you mean 'branin'"),
        ({"budget": "600000 * dimension"}, "at most 1,000,000"),
    ],
)
def test_invalid_benchmark_key_is_rejected_before_running(keys, message):
    with pytest.raises(InputError, match=message):
        check_race(**keys)


def test_check_benchmarks_accepts_optimizer_that_applies_to_one_problem():
    check_race(["nsga3", {"method": "pymoo_de", "options": {"CR": 0.5}}], ["branin", "srn"])
    with pytest.raises(InputError, match="nsga3"):
        check_race(["nsga3"], ["branin"])


def test_parse_optimizer_specs_expands_grid():
    item = {"method": "nsga2", "name": "N", "options": {"c": 0}, "grid": {"a": [1, 2], "b": ["x", "y"]}}
    specs = list(parse_optimizer_specs([item], "").values())
    assert [spec["label"] for spec in specs] == ["N (a=1, b=x)", "N (a=1, b=y)", "N (a=2, b=x)", "N (a=2, b=y)"]
    assert specs[2]["options"] == {"a": 2, "b": "x", "c": 0}


def test_make_slug_returns_safe_names_that_differ_case_insensitively():
    slugs = [make_slug(name) for name in ["a", "A", "../a", "a/", "$(a)", "δ", "β", "{a}", "a" * 300]]
    assert len({slug.lower() for slug in slugs}) == len(slugs)
    assert all(slug.replace("-", "").isalnum() and slug.isascii() and len(slug) < 60 for slug in slugs)
