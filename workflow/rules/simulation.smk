# Simulation-based test functions (Zaefferer et al. 2017).

from surrolab.benchmarking.specs import make_slug

SIMULATION = config["simulation"]
INSTANCE_KINDS = {"truth": "truth", "estimation": "estimation", "points": "m points", "whole": "whole space"}
LANDSCAPES = {}  # by directory name: the label and the path
for source in [*SIMULATION["landscapes"], *filter(None, [SIMULATION["aptamers"]])]:
    label = "aptamers" if source == SIMULATION["aptamers"] else Path(source.removesuffix(".gz")).stem
    if make_slug(label) in LANDSCAPES:
        sys.exit(f"Error: simulation.landscapes: expected distinct file names, got {label!r} twice.")
    LANDSCAPES[make_slug(label)] = label, register_data(source)
INSTANCES = [
    (kind, number, f"{stem}_{number}.npz")
    for number in range(1, SIMULATION["raced"]["sets"] + 1)
    for stem, kind in INSTANCE_KINDS.items()
]
# For each landscape, by the name of its problem: the landscape, kind and file of each benchmark instance.
BENCHMARK_INSTANCES = {
    name: {
        f"{name}, {kind} {number}": (name, kind, RESULTS / "simulation" / directory / file)
        for kind, number, file in INSTANCES
    }
    for directory, (name, _) in LANDSCAPES.items()
}
SIMULATION_BENCHMARK_OUTPUTS = add_benchmark(
    "simulation",
    SIMULATION["race"],
    "simulation.race",
    [
        {
            "label": name,
            "source": "surrolab.study.simulation.case_study:load_problems",
            "files": {problem: str(path) for problem, (_, _, path) in suite.items()},
        }
        for name, suite in BENCHMARK_INSTANCES.items()
    ],
)


rule simulate_landscape:
    """Measure one landscape and its approximations, and save the benchmark's instances."""
    input:
        table=lambda wildcards: ancient(LANDSCAPES[wildcards.landscape][1]),
    output:
        measures=RESULTS / "simulation/{landscape}/measures.parquet",
        raced=[RESULTS / "simulation/{landscape}" / file for _, _, file in INSTANCES],
    log:
        LOGS / "simulate_landscape/{landscape}.log",
    conda:
        ENVIRONMENT
    params:
        code=lambda wildcards: fingerprint_script("simulate_landscape", LANDSCAPES[wildcards.landscape][1]),
        name=lambda wildcards: LANDSCAPES[wildcards.landscape][0],
        training=SIMULATION["training"],
        sets=SIMULATION["sets"],
        instances=SIMULATION["instances"],
        points=SIMULATION["points"],
        raced_training=SIMULATION["raced"]["training"],
        raced_sets=SIMULATION["raced"]["sets"],
        seed=config["seed"],
    script:
        "../../scripts/simulate_landscape.py"


rule report_simulation:
    """Evaluate the claims on simulated test functions, and write the section's figures and tables."""
    input:
        measured=expand(rules.simulate_landscape.output.measures, landscape=LANDSCAPES),
        instances=[path for suite in BENCHMARK_INSTANCES.values() for _, _, path in suite.values()],
        scores=get_result_path("simulation", "scores"),
    output:
        **declare_figure("simulation", "example"),
        **declare_figure("simulation", "fidelity"),
        **declare_figure("simulation", "prediction"),
        **declare_table("simulation", "measures"),
        **declare_table("simulation", "ranks"),
        **declare_table("simulation", "errors"),
        facts=RESULTS / "simulation/facts.json",
        claims=RESULTS / "simulation/claims.csv",
    log:
        LOGS / "report_simulation.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("report_simulation"),
        problems=lambda wildcards: [
            (problem, *instance[:2]) for suite in BENCHMARK_INSTANCES.values() for problem, instance in suite.items()
        ],
        points=SIMULATION["points"],
        test=config["ranking"]["test"],
        alpha=config["ranking"]["alpha"],
        seed=config["seed"],
    script:
        "../../scripts/report_simulation.py"


# The section pools the instances in separate figures, so it needs only the benchmark's facts.
SECTIONS["simulation"] = [
    *rules.report_simulation.output,
    *(path for path in SIMULATION_BENCHMARK_OUTPUTS if path.endswith(".json")),
]
