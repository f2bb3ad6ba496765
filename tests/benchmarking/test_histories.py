from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from surrolab.benchmarking.histories import build_histories
from surrolab.report import anytime as anytime_report
from surrolab.stats import analyze_anytime, write_iohprofiler


def test_build_histories_restores_direction_and_hides_infeasible_values(make_run):
    (history,) = build_histories([make_run("a", [[-9, 1], [-3, 0]], optimum=-5, negated=True)])
    assert_array_equal(history.values, [np.nan, 3])
    assert (history.maximize, history.optimum) == (True, 5)


@pytest.mark.parametrize("objective_count", [1, 2])
def test_anytime_reports_accept_optimizer_without_evaluations(make_run, rng, tmp_path, objective_count):
    values = rng.random((9, objective_count))
    runs = [make_run("working", values, objective_count), make_run("crashed", values[:0], objective_count)]
    histories = build_histories([replace(run, budget=9, dimension=1, seconds=0.1) for run in runs])
    write_iohprofiler(histories, tmp_path)
    anytime = analyze_anytime(histories)
    assert anytime.runs.set_index("algorithm")["aocc"]["crashed"] == 0
    assert anytime.rank_budgets().loc[1.0].notna().all()
    assert anytime_report.build_ert_table(anytime)["crashed"].tolist() == ["∞ (0/1)"]
    assert anytime_report.build_cpu_time_table(anytime)["crashed"].tolist() == ["–"]
    assert anytime_report.plot_ecdf(anytime).axes
