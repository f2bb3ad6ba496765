import json

import numpy as np
import pandas as pd

from surrolab.benchmarking.runs import Run
from surrolab.benchmarking.scores import score_runs

OUTPUTS = ["ranks.csv", "means.pdf", "problems.pdf", "schemes.csv", "facts.json", "claims.csv"]


def run_section(script, directory, rng, repetition_count):
    """Compare an optimizer that converges to one end of the front with one that covers it at a distance."""
    runs = []
    for name, extent, distance in [("narrow", 0.2, 0.0), ("broad", 1.0, 0.1)]:
        for problem, repetition in np.ndindex(2, repetition_count):
            position = extent * rng.random(20)
            values = np.transpose([position, 1 - position + distance])
            metadata = {
                "objectives": 2,
                "optimum": None,
                "negated": False,
                "status": "finished",
                "reason": "",
                "seconds": 0,
            }
            history = {"spent": np.arange(1, 21), "x": values, "values": values}
            runs.append(Run(algorithm=name, problem=f"p{problem}", repetition=repetition, **metadata, **history))
    scored, inputs = score_runs(runs, 20, {}), [directory / f"{name}.csv" for name in ("final", "fronts", "scales")]
    for path in inputs:
        getattr(scored, path.stem).to_csv(path, index=False)
    script("compare_indicators")(*inputs, *(directory / name for name in OUTPUTS), test="ks", alpha=0.05, seed=0)
    return json.loads((directory / "facts.json").read_text()), pd.read_csv(directory / "claims.csv")["verdict"].tolist()


def test_compare_indicators_detects_rank_reversals(script, tmp_path, rng):
    facts, verdicts = run_section(script, tmp_path, rng, 10)
    assert (facts["leaders"]["hypervolume"], facts["leaders"]["gd"]) == (["broad"], ["narrow"])
    assert facts["reversals"] == ["p0", "p1"]
    assert verdicts[:2] == ["reproduced"] * 2
    assert verdicts[3] == "not reproduced"  # the sets differ, so the indicator decides under moDSC too


def test_compare_indicators_marks_claims_untestable_with_too_few_runs(script, tmp_path, rng):
    assert run_section(script, tmp_path, rng, 3)[1] == ["not testable"] * 4
