# Surrogates, comparisons under uncertainty and GP-DEMO (Mlakar, Tušar and Filipič).

VALIDATION = config["uncertainty"]["validation"]
COMPARISONS = config["uncertainty"]["comparisons"]
UNCERTAINTY_BENCHMARK_OUTPUTS = add_benchmark("uncertainty", config["uncertainty"]["race"], "uncertainty.race")
MLAKAR_TABLES = [REPORTS / "tables" / f"uncertainty_table{number}" for number in range(1, 7)]


rule validate_surrogates:
    """Cross-validate the surrogates on concrete and on the problems."""
    input:
        concrete=ancient(register_data("concrete")),
    output:
        scores=RESULTS / "uncertainty/validation.csv",
    log:
        LOGS / "validate_surrogates.log",
    conda:
        ENVIRONMENT
    params:
        **VALIDATION,
        code=fingerprint_script("validate_surrogates", register_data("concrete")),
        seed=config["seed"],
    script:
        "../../scripts/validate_surrogates.py"


rule count_comparisons:
    """Count the incorrect and the undetermined comparisons in one block of runs of NSGA-II."""
    input:
        published=ancient(register_data("mlakar_tables")),
    output:
        counts=RESULTS / "uncertainty/comparisons/{block}.csv",
    log:
        LOGS / "count_comparisons/{block}.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("count_comparisons", register_data("mlakar_tables")),
        size=COMPARISONS["block"],
        sizes=COMPARISONS["sizes"],
        trees=COMPARISONS["trees"],
        generations=COMPARISONS["generations"],
        seed=config["seed"],
    script:
        "../../scripts/count_comparisons.py"


rule report_uncertainty:
    """Evaluate the claims, compare Tables 1-6 with the published values, and write the section's figures."""
    input:
        published=ancient(register_data("mlakar_tables")),
        validation=rules.validate_surrogates.output.scores,
        counts=expand(
            rules.count_comparisons.output.counts,
            block=list_blocks(COMPARISONS),
        ),
        scores=get_result_path("uncertainty", "scores"),
        curves=get_result_path("uncertainty", "curves"),
    output:
        **declare_figure("uncertainty", "accuracy"),
        **declare_figure("uncertainty", "comparisons"),
        **declare_table("uncertainty", "surrogates"),
        **declare_table("uncertainty", "cost"),
        tables=[add_to_report(f"{stem}.csv", "uncertainty", "tables") for stem in MLAKAR_TABLES],
        tables_tex=[f"{stem}.tex" for stem in MLAKAR_TABLES],
        facts=RESULTS / "uncertainty/facts.json",
        claims=RESULTS / "uncertainty/claims.csv",
    log:
        LOGS / "report_uncertainty.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("report_uncertainty", register_data("mlakar_tables")),
        repetitions=COMPARISONS["repetitions"],
        budget=config["uncertainty"]["race"]["budget"],
    script:
        "../../scripts/report_uncertainty.py"


SECTIONS["uncertainty"] = [*rules.report_uncertainty.output, *UNCERTAINTY_BENCHMARK_OUTPUTS]
