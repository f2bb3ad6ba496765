# Eftimov and Korošec: how the ranking of a multi-objective benchmark depends on the quality indicator.

STATISTICS_BENCHMARK_OUTPUTS = add_benchmark("statistics", config["statistics"]["race"], "statistics.race")


rule compare_indicators:
    """Rank one benchmark by each indicator, by the ensembles and by moDSC, and evaluate the claims."""
    input:
        scores=get_result_path("statistics", "scores"),
        fronts=get_result_path("statistics", "fronts"),
        scales=get_result_path("statistics", "scales"),
    output:
        **declare_figure("statistics", "means"),
        **declare_figure("statistics", "problems"),
        **declare_table("statistics", "schemes"),
        ranks=RESULTS / "statistics/ranks.csv",
        facts=RESULTS / "statistics/facts.json",
        claims=RESULTS / "statistics/claims.csv",
    log:
        LOGS / "compare_indicators.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("compare_indicators"),
        test=config["ranking"]["test"],
        alpha=config["ranking"]["alpha"],
        seed=config["seed"],
    script:
        "../../scripts/compare_indicators.py"


SECTIONS["statistics"] = [*rules.compare_indicators.output, *STATISTICS_BENCHMARK_OUTPUTS]
