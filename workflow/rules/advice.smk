# A recommendation of an optimizer for the problem behind a user's table.

from surrolab.benchmarking.specs import parse_component_specs
from surrolab.config.references import find_source_file
from surrolab.study.advice.table import read_experiments
from surrolab.surrogates.registry import SURROGATES

ADVICE = config["advice"]
if "table" not in ADVICE:
    sys.exit("Error: advice.table is missing. `surrolab init DIR --table FILE --maximize COLUMN` writes a study.")
if ADVICE["race"]["problems"]:
    sys.exit("Error: advice.race takes no `problems`: they are simulated from the table.")
ADVICE_TABLE = register_data(ADVICE["table"])
TABLE_KEYS = ["table", "sheet", "target", "direction", "inputs", "variables", "limits"]
TABLE_CONFIG = {key: ADVICE[key] for key in TABLE_KEYS if key in ADVICE}
with exit_on_input_error():
    read_experiments(ADVICE_TABLE, TABLE_CONFIG)  # rejects invalid input before any job starts
    REGRESSORS = parse_component_specs(ADVICE["surrogates"], "model", SURROGATES, "advice.surrogates")
REGRESSOR_FILES = [find_source_file(entry["code"]) for entry in REGRESSORS.values()]


checkpoint judge_table:
    """Read the table, and decide whether it supports an optimum and a benchmark."""
    output:
        record=RESULTS / "advice/record.json",
        trust=RESULTS / "advice/trust.json",
    log:
        LOGS / "judge_table.log",
    conda:
        ENVIRONMENT
    params:
        # The table is not an input, because braces in its name would be parsed as a wildcard.
        code=fingerprint_script("judge_table", ADVICE_TABLE),
        plan=TABLE_CONFIG,
        seed=config["seed"],
    script:
        "../../scripts/judge_table.py"


rule rank_surrogates:
    """Rank the surrogates by cross-validation on the table."""
    input:
        record=rules.judge_table.output.record,
    output:
        **declare_table("advice", "surrogates"),
        **declare_figure("advice", "predictions"),
        ranking=RESULTS / "advice/surrogates.json",
    log:
        LOGS / "rank_surrogates.log",
    conda:
        ENVIRONMENT
    params:
        code=lambda wildcards: fingerprint_script("rank_surrogates", *REGRESSOR_FILES),
        entries=REGRESSORS,
        timeout=ADVICE["timeout"],
        seed=config["seed"],
    script:
        "../../scripts/rank_surrogates.py"


rule explore_table:
    """Plot each input's effect, and prove the optimum of boosted trees near the data."""
    input:
        record=rules.judge_table.output.record,
        ranking=rules.rank_surrogates.output.ranking,
    output:
        **declare_figure("advice", "effects"),
        **declare_table("advice", "optimum"),
        findings=RESULTS / "advice/findings.json",
    log:
        LOGS / "explore_table.log",
    conda:
        ENVIRONMENT
    params:
        code=lambda wildcards: fingerprint_script("explore_table", *REGRESSOR_FILES),
        entries=REGRESSORS,
        timeout=ADVICE["timeout"],
        distance=ADVICE["distance"],
        time_limit=ADVICE["time_limit"],
        seed=config["seed"],
    script:
        "../../scripts/explore_table.py"


SIMULATED_PROBLEMS = {
    "label": "simulated",
    "source": "surrolab.study.advice.simulations:simulate_problems",
    "files": {"record": str(rules.judge_table.output.record)},
    "options": {"count": ADVICE["simulations"], "seed": config["seed"]},
}
ADVICE_BENCHMARK_OUTPUTS = add_benchmark("advice", ADVICE["race"], "advice.race", [SIMULATED_PROBLEMS])


rule report_advice:
    """Recommend an optimizer, and collect the section's facts."""
    input:
        record=rules.judge_table.output.record,
        trust=rules.judge_table.output.trust,
        ranking=rules.rank_surrogates.output.ranking,
        later=lambda wildcards: select_if_modeled(
            rules.explore_table.output.findings, get_result_path("advice", "scores")
        ),
    output:
        facts=RESULTS / "advice/facts.json",
    log:
        LOGS / "report_advice.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("report_advice"),
        test=config["ranking"]["test"],
        alpha=config["ranking"]["alpha"],
    script:
        "../../scripts/report_advice.py"


SECTIONS["advice"] = lambda wildcards: [
    *rules.report_advice.output,
    *rules.rank_surrogates.output,
    *select_if_modeled(*rules.explore_table.output, *ADVICE_BENCHMARK_OUTPUTS),
]
