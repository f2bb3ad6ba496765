# The user's benchmarks, which also get anytime measures and are exported for other tools.


rule analyze_runs:
    """Compute a benchmark's expected running times, runtime ECDFs and areas over the convergence curves."""
    input:
        runs=lambda wildcards: list_run_files(wildcards.race),
        imported=list_imported_runs,
        scores=rules.score_runs.output.scores,
    output:
        **declare_figure("race_{race}", "ecdf", caption_prefix="races"),
        **declare_figure("race_{race}", "scaling", caption_prefix="races"),
        **declare_figure("race_{race}", "budget_ranks", caption_prefix="races"),
        **declare_table("race_{race}", "ert", caption_prefix="races"),
        **declare_table("race_{race}", "aocc", caption_prefix="races"),
        **declare_table("race_{race}", "cpu_time", caption_prefix="races"),
        running_times=get_result_path("{race}", "ert"),
        areas=get_result_path("{race}", "aocc"),
        facts=RESULTS / "races/{race}/anytime.json",
    log:
        LOGS / "analyze_runs/{race}.log",
    conda:
        ENVIRONMENT
    params:
        **declare_run_params(),
        code=fingerprint_script("analyze_runs"),
        test=config["ranking"]["test"],
        alpha=config["ranking"]["alpha"],
    script:
        "../../scripts/analyze_runs.py"


rule export_runs:
    """Write a benchmark's runs in the formats of IOHprofiler and COCO."""
    input:
        runs=lambda wildcards: list_run_files(wildcards.race),
        imported=list_imported_runs,
    output:
        iohprofiler=directory(RESULTS / "races/{race}/iohprofiler"),
        coco=directory(RESULTS / "races/{race}/coco"),
    log:
        LOGS / "export_runs/{race}.log",
    conda:
        ENVIRONMENT
    params:
        **declare_run_params(),
        code=fingerprint_script("export_runs"),
    script:
        "../../scripts/export_runs.py"


SECTIONS["race"] = []
for name, settings in (config["races"] or {"main": config["race"]}).items():
    SECTIONS["race"] += add_benchmark(name, settings, f"races.{name}" if config["races"] else "race")
    SECTIONS["race"] += [path.format(race=name) for path in [*rules.analyze_runs.output, *rules.export_runs.output]]
