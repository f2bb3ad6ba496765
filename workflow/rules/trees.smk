# Reijonen's study: how the size of a tree ensemble trades accuracy against the time to optimize it.

from surrolab.study.trees.plan import resolve_datasets, pack_solve_jobs

with exit_on_input_error():
    TREE_DATASETS = resolve_datasets(config["trees"])
SOLVE_JOBS = {name: pack_solve_jobs(settings["solves"]) for name, settings in TREE_DATASETS.items()}
TREE_RESULTS = RESULTS / "trees"
DOWNLOADED_ARCHIVE = TREE_RESULTS / "merck.zip"
MERCK = config["trees"]["merck"]
TREE_PROBLEMS = config["trees"]["problems"]
# A manually downloaded archive is not a job's output, so Snakemake never deletes it.
LOCAL_ARCHIVE = MERCK["archive"] if Path(MERCK["archive"]).is_file() else None
TREE_FILES = {
    name: [register_data(path) for path in [dataset.get("table", LOCAL_ARCHIVE)] if path]
    for name, dataset in TREE_DATASETS.items()
}


rule download_merck:
    """Download the Merck sets from their publisher."""
    output:
        archive=DOWNLOADED_ARCHIVE,
    log:
        LOGS / "download_merck.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("download_merck"),
        url=MERCK["url"],
        place=MERCK["archive"],
    script:
        "../../scripts/download_merck.py"


rule train_ensembles:
    """Train the grid of ensembles on one data set, and test each model."""
    input:
        source=lambda wildcards: [*map(ancient, TREE_FILES[wildcards.dataset]), DOWNLOADED_ARCHIVE][0],
    output:
        accuracy=TREE_RESULTS / "{dataset}/accuracy.csv",
        models=TREE_RESULTS / "{dataset}/models.npz",
    log:
        LOGS / "train_ensembles/{dataset}.log",
    conda:
        ENVIRONMENT
    params:
        code=lambda wildcards: fingerprint_script("train_ensembles", *TREE_FILES[wildcards.dataset]),
        settings=lambda wildcards: {**TREE_DATASETS[wildcards.dataset], "solves": None},
        seed=config["seed"],
    script:
        "../../scripts/train_ensembles.py"


rule solve_ensembles:
    """Maximize one data set's ensembles, and time each solve."""
    input:
        models=rules.train_ensembles.output.models,
    output:
        solves=TREE_RESULTS / "{dataset}/solves_{job}.csv",
    log:
        LOGS / "solve_ensembles/{dataset}/{job}.log",
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        code=fingerprint_script("solve_ensembles"),
        planned=lambda wildcards: SOLVE_JOBS[wildcards.dataset][int(wildcards.job)],
    script:
        "../../scripts/solve_ensembles.py"


rule prove_optima:
    """Prove the maxima of the benchmark's ensembles, both unconstrained and near the training data."""
    input:
        models=TREE_RESULTS / TREE_PROBLEMS["data"] / "models.npz",
    output:
        optima=TREE_RESULTS / "optima.json",
    log:
        LOGS / "prove_optima.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("prove_optima"),
        chosen=TREE_PROBLEMS["models"],
        distances=TREE_PROBLEMS["distances"],
    script:
        "../../scripts/prove_optima.py"


rule report_trees:
    """Evaluate the thesis's claims, and write the section's figures and tables."""
    input:
        scores=expand(rules.train_ensembles.output.accuracy, dataset=TREE_DATASETS),
        solves=[
            TREE_RESULTS / name / f"solves_{job}.csv" for name, jobs in SOLVE_JOBS.items() for job in range(len(jobs))
        ],
        optima=rules.prove_optima.output.optima,
    output:
        **declare_figure("trees", "accuracy"),
        **declare_figure("trees", "times"),
        **declare_figure("trees", "maxima"),
        **declare_table("trees", "choices"),
        facts=TREE_RESULTS / "facts.json",
        claims=TREE_RESULTS / "claims.csv",
    log:
        LOGS / "report_trees.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("report_trees"),
        sources={name: settings.get("table") or settings["merck"] for name, settings in TREE_DATASETS.items()},
        raced=TREE_PROBLEMS["data"],
    script:
        "../../scripts/report_trees.py"


ENSEMBLE_PROBLEMS = {
    "label": "ensembles",
    "source": "surrolab.study.trees.models:load_ensemble_problems",
    "files": {"models": str(rules.prove_optima.input.models), "optima": str(rules.prove_optima.output.optima)},
}
SECTIONS["trees"] = [
    *rules.report_trees.output,
    *add_benchmark("trees", config["trees"]["race"], "trees.race", [ENSEMBLE_PROBLEMS]),
]
