from numpy.testing import assert_allclose

from surrolab.study.advice.simulations import simulate_problems
from surrolab.study.advice.table import save_experiments


def test_simulate_problems_follow_table_at_fixed_level(make_experiments, mixed_columns, tmp_path):
    save_experiments(make_experiments(mixed_columns, variables={"kind": "b"}), tmp_path / "record.json")
    first, second = simulate_problems(tmp_path / "record.json", count=2, seed=0)
    grid = first.space.enumerate_designs()
    assert_allclose(-first(grid)[:, 0], 5 + grid[:, 1] + 0.5 * grid[:, 2], atol=0.2)
    assert (first(grid) != second(grid)).all()
