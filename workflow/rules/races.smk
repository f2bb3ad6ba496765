# The stages that all benchmarks share: run, score, rank and plot. `add_benchmark` registers a benchmark.


wildcard_constraints:
    race="[a-z][a-z0-9_]*",


rule run_optimizer:
    """Run one block of repetitions of one optimizer on one problem or suite."""
    input:
        list_component_files,
    output:
        runs=RESULTS / "races/{race}/runs/{optimizer}/{problem}/{block}.parquet",
    log:
        LOGS / "run_optimizer/{race}/{optimizer}/{problem}/{block}.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_components,
        optimizer_spec=lambda wildcards: remove_label(get_components(wildcards)[0]),
        label=lambda wildcards: get_components(wildcards)[0]["label"],
        problem_spec=lambda wildcards: get_components(wildcards)[1],
        budget=lambda wildcards: get_benchmark(wildcards)["budget"],
        size=lambda wildcards: get_benchmark(wildcards)["block"],
        timeout=lambda wildcards: get_benchmark(wildcards)["timeout"],
        seed=config["seed"],
    script:
        "../../scripts/run_optimizer.py"


rule score_runs:
    """Score all runs of a benchmark on one scale for each problem."""
    input:
        runs=lambda wildcards: list_run_files(wildcards.race),
        imported=list_imported_runs,
    output:
        scores=get_result_path("{race}", "scores"),
        curves=get_result_path("{race}", "curves"),
        fronts=get_result_path("{race}", "fronts"),
        scales=get_result_path("{race}", "scales"),
        timings=get_result_path("{race}", "timings"),
    log:
        LOGS / "score_runs/{race}.log",
    conda:
        ENVIRONMENT
    params:
        **declare_run_params(),
        code=fingerprint_script("score_runs"),
        precision=lambda wildcards: get_benchmark(wildcards).get("precision"),
        overrides=lambda wildcards: get_benchmark(wildcards)["scales"],
    script:
        "../../scripts/score_runs.py"


rule rank_optimizers:
    """Rank a benchmark's optimizers by Deep Statistical Comparison, and test the ranks across its problems."""
    input:
        scores=rules.score_runs.output.scores,
    output:
        **declare_figure("race_{race}", "ranks", caption_prefix="races"),
        **declare_figure("race_{race}", "differences", caption_prefix="races"),
        **declare_table("race_{race}", "medians", caption_prefix="races"),
        **declare_table("race_{race}", "effects", caption_prefix="races"),
        ranking=get_result_path("{race}", "ranks"),
        facts=RESULTS / "races/{race}/facts.json",
    log:
        LOGS / "rank_optimizers/{race}.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("rank_optimizers"),
        budget=lambda wildcards: get_benchmark(wildcards)["budget"],
        control=lambda wildcards: get_benchmark(wildcards).get("control"),
        test=config["ranking"]["test"],
        alpha=config["ranking"]["alpha"],
    script:
        "../../scripts/rank_optimizers.py"


rule draw_race:
    """Plot a benchmark's convergence curves and final results."""
    input:
        scores=rules.score_runs.output.scores,
        curves=rules.score_runs.output.curves,
        fronts=rules.score_runs.output.fronts,
    output:
        **declare_figure("race_{race}", "progress", caption_prefix="races"),
        **declare_figure("race_{race}", "final", caption_prefix="races"),
    log:
        LOGS / "draw_race/{race}.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("draw_race"),
        narrow=lambda wildcards: get_benchmark(wildcards)["key"].startswith("race"),  # single-column figures for a user's manuscript
    script:
        "../../scripts/draw_race.py"
