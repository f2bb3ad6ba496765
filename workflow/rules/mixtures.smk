# Müller's mixture surrogates: a benchmark of the poster's optimizer in its rules and forms, and its Branin run.

MIXTURES_BENCHMARK_OUTPUTS = add_benchmark("mixtures", config["mixtures"]["race"], "mixtures.race", ["dixon_szego"])


rule trace_mixtures:
    """Run the poster's optimizer on Branin, and record its weights, selected models and response surfaces."""
    output:
        steps=RESULTS / "mixtures/steps.csv",
        surfaces=RESULTS / "mixtures/surfaces.npz",
    log:
        LOGS / "trace_mixtures.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("trace_mixtures"),
        seed=config["seed"],
    script:
        "../../scripts/trace_mixtures.py"


rule report_mixtures:
    """Evaluate the poster's claims, and write the section's figures and tables."""
    input:
        runs=list_run_files("mixtures"),
        steps=rules.trace_mixtures.output.steps,
        surfaces=rules.trace_mixtures.output.surfaces,
    output:
        **declare_figure("mixtures", "branin"),
        **declare_figure("mixtures", "weights"),
        **declare_table("mixtures", "success"),
        facts=RESULTS / "mixtures/facts.json",
        claims=RESULTS / "mixtures/claims.csv",
    log:
        LOGS / "report_mixtures.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("report_mixtures"),
        optimizers=list(BENCHMARKS["mixtures"]["optimizers"].values()),
        labels=get_labels("mixtures"),
        budget=BENCHMARKS["mixtures"]["budget"],
        repetitions=BENCHMARKS["mixtures"]["repetitions"],
        alpha=config["ranking"]["alpha"],
    script:
        "../../scripts/report_mixtures.py"


SECTIONS["mixtures"] = [*rules.report_mixtures.output, *MIXTURES_BENCHMARK_OUTPUTS]
