import numpy as np

from surrolab.benchmarking.runs import Run
from surrolab.benchmarking.scores import score_runs
from surrolab.report.benchmark import plot_final_scores


def test_plot_final_scores_restores_sign_of_maximized_front():
    fields = {"problem": "p", "repetition": 0, "objectives": 2, "optimum": None, "negated": True}
    fields |= {"status": "finished", "reason": "", "seconds": 0, "spent": np.array([1, 2]), "x": np.zeros((2, 1))}
    runs = [Run(algorithm=name, values=np.array([[-10.0, -30], [-20, -25]]), **fields) for name in "ab"]
    scores = score_runs(runs, 2, {})
    (axes,) = plot_final_scores(scores.final, scores.fronts, narrow=True).axes
    x, y = axes.lines[0].get_data()
    assert (np.unique(y[x < 10]).tolist(), np.unique(y[(x > 10.1) & (x < 20)]).tolist()) == ([30], [25])
    assert axes.get_xlim()[0] < 10 < 20 < axes.get_xlim()[1]
