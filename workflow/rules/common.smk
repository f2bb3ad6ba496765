# The study's directories, the functions that rules share, and the handlers that run before and after the jobs.

import fcntl
import functools
import json
import math
import os
import shutil
import sys

import surrolab
from surrolab.benchmarking.specs import list_input_files, parse_optimizer_specs, parse_problem_specs, split_suites
from surrolab.config.references import find_source_file
from surrolab.data.locate import data_path
from surrolab.pipeline.fingerprint import compute_checksum, compute_digest, compute_fingerprint
from surrolab.pipeline.records import reuse_directories

RESULTS = Path("results", config["study"])
REPORTS = Path("reports", config["study"])
LOGS = RESULTS / "logs"
ENVIRONMENT = str(ROOT / "envs" / "surrolab.yaml")
os.environ.update(SURROLAB_PACKAGE=str(Path(surrolab.__file__).parent))  # envs/surrolab.post-deploy.sh links to it
ALL_CORES = os.cpu_count()  # the threads of a timed rule; Snakemake caps them at --cores
PREFLIGHT_TIMEOUT = 120  # seconds
DATA_CHECKSUMS = {}  # by data file, for the paper
CODE_DIGESTS = {}  # by file of the user's optimizers and problems, for the paper
BENCHMARKS = {}  # by the value of the wildcard `race`
SECTIONS = {}  # by section, the figures, tables, facts and claims that it contributes to the paper


def register_data(name):
    """Return the path of a bundled data set or a user's file, and record its checksum."""
    path = data_path(name)
    with exit_on_input_error():
        DATA_CHECKSUMS[name] = compute_checksum(path)
    return path


@functools.cache
def fingerprint_script(script, *files):
    """Return the fingerprint of `script` with its imports, and of the data or code `files` that it uses."""
    with exit_on_input_error():
        return compute_fingerprint([ROOT / "scripts" / f"{script}.py", *files])


def declare_figure(section, name, caption_prefix=None):
    """Return the outputs of a figure: its PDF under the key `name`, and its PNG for the report."""
    stem = REPORTS / "figures" / f"{section}_{name}"
    return {name: f"{stem}.pdf", f"{name}_png": add_to_report(f"{stem}.png", section, name, caption_prefix)}


def declare_table(section, name, caption_prefix=None):
    """Return the outputs of a table: its CSV file under the key `name`, and its LaTeX."""
    stem = REPORTS / "tables" / f"{section}_{name}"
    return {name: add_to_report(f"{stem}.csv", section, name, caption_prefix), f"{name}_tex": f"{stem}.tex"}


def add_to_report(path, section, name, caption_prefix=None):
    """Return `path`, flagged for `snakemake --report` with its caption."""
    caption_path = ROOT / "workflow" / "captions" / f"{caption_prefix or section}_{name}.rst"
    return report(path, caption=str(caption_path), category=section, labels={"name": name})


def add_benchmark(name, settings, config_key, extra_problems=()):
    """Register a benchmark, and return the paths of its figures, tables and facts.

    `settings` is the value of `config_key`. `extra_problems` may read the outputs of earlier rules.
    """
    with exit_on_input_error():
        optimizers = parse_optimizer_specs(settings["optimizers"], f"{config_key}.optimizers")
        problems = parse_problem_specs([*settings["problems"], *extra_problems], f"{config_key}.problems")
        problems = split_suites(problems, f"{config_key}.problems")
    if not problems:
        sys.exit(f"Error: {config_key}.problems: expected at least one problem, got none.")
    unlabeled_specs = {slug: remove_label(spec) for slug, spec in optimizers.items()}
    slugs = reuse_directories(RESULTS / "records/run_optimizer" / name, "optimizer_spec", unlabeled_specs)
    optimizers = {slugs[slug]: spec for slug, spec in optimizers.items()}
    block = min(settings["block"], settings["repetitions"])
    BENCHMARKS[name] = settings | {"key": config_key, "optimizers": optimizers, "problems": problems, "block": block}
    for source in (spec["code"].rpartition(":")[0] for spec in [*optimizers.values(), *problems.values()]):
        if source.endswith(".py"):
            with exit_on_input_error():
                CODE_DIGESTS[source] = compute_digest(Path(source))
    for path in [*settings["imported"], *list_user_files([*optimizers.values(), *problems.values()])]:
        register_data(str(path))
    return [path.format(race=name) for path in [*rules.draw_race.output, *rules.rank_optimizers.output]]


def get_benchmark(wildcards):
    return BENCHMARKS[wildcards.race]


def get_labels(name):
    """Return the names of a benchmark's optimizers by directory."""
    return {slug: spec["label"] for slug, spec in BENCHMARKS[name]["optimizers"].items()}


def remove_label(spec):
    return {key: value for key, value in spec.items() if key not in ("name", "label")}


def declare_run_params():
    """Return the params of a rule that reads all runs of a benchmark."""
    return {
        "budget": lambda wildcards: get_benchmark(wildcards)["budget"],
        "repetitions": lambda wildcards: get_benchmark(wildcards)["repetitions"],
        "labels": lambda wildcards: get_labels(wildcards.race),
    }


def get_components(wildcards):
    """Return the specifications of a job's optimizer and problem."""
    benchmark = get_benchmark(wildcards)
    return benchmark["optimizers"][wildcards.optimizer], benchmark["problems"][wildcards.problem]


def list_component_files(wildcards):
    """Return the outputs of earlier rules that a job's optimizer and problem read."""
    paths = [path for component in get_components(wildcards) for path in list_input_files(component)]
    return [path for path in paths if Path(path).is_relative_to(RESULTS)]


def list_user_files(components):
    """Return the files that `components` read and that no rule writes."""
    paths = [Path(path) for component in components for path in list_input_files(component)]
    return [path for path in paths if not path.is_relative_to(RESULTS)]


def fingerprint_components(wildcards):
    components = get_components(wildcards)
    sources = [(find_source_file(spec["code"]), spec["code"].rpartition(":")[2]) for spec in components]
    return fingerprint_script("run_optimizer", *sources, *list_user_files(components))


def list_blocks(settings):
    """Return the indices of the blocks that cover `settings["repetitions"]`."""
    return range(math.ceil(settings["repetitions"] / settings["block"]))


def list_run_files(name):
    """Return the paths of the run tables of the benchmark `name`."""
    benchmark = BENCHMARKS[name]
    return expand(
        rules.run_optimizer.output.runs,
        race=name,
        optimizer=benchmark["optimizers"],
        problem=benchmark["problems"],
        block=list_blocks(benchmark),
    )


def get_result_path(name, table):
    """Return the path of a benchmark's "scores", "curves", "fronts", "scales", "timings" or "ranks"."""
    return RESULTS / "races" / name / f"{table}.csv"


def list_imported_runs(wildcards):
    return [ancient(register_data(path)) for path in get_benchmark(wildcards)["imported"]]


def select_if_modeled(*paths):
    """Return `paths`, or no paths if the model quality of the `advice` section's table is poor."""
    model_quality = json.loads(Path(checkpoints.judge_table.get().output.trust).read_bytes())
    return [] if model_quality["grade"] == "poor" else list(paths)


def list_section_outputs(wildcards):
    """Return the outputs of the selected sections. A section that depends on a checkpoint is an input function."""
    sections = [SECTIONS[name] for name in config["sections"]]
    return [path for outputs in sections for path in (outputs(wildcards) if callable(outputs) else outputs)]


onstart:
    from contextlib import closing, suppress
    from surrolab.benchmarking.preflight import check_benchmarks
    from surrolab.subprocesses import ChildProcess

    names = {job.wildcards.race for job in workflow.dag.needrun_jobs() if job.rule.name == "run_optimizer"}
    if names:  # The check imports the user's code, so it has a process of its own.
        with exit_on_input_error(), closing(ChildProcess(check_benchmarks, start_method="spawn")) as child:
            with suppress(TimeoutError, ChildProcessError):  # a hang or a crash becomes the status of its runs
                child.call({name: BENCHMARKS[name] for name in sorted(names)}, timeout=PREFLIGHT_TIMEOUT)
    LOGS.mkdir(parents=True, exist_ok=True)
    global LOCK_FILE
    LOCK_FILE = (RESULTS / ".lock").open("w")
    try:
        fcntl.lockf(LOCK_FILE, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        sys.exit(f"Error: another run is writing {RESULTS}. Wait for it, or choose another `study` name.")
    for stale_directory in list(LOGS.rglob(".unfinished-*")):
        shutil.rmtree(stale_directory, ignore_errors=True)


onsuccess:
    for facts_path in filter(Path.exists, (RESULTS / "races" / name / "facts.json" for name in BENCHMARKS)):
        for incident in json.loads(facts_path.read_bytes())["incidents"]:
            print("Warning: {algorithm}, {runs} run(s): {status} ({reason})".format(**incident), file=sys.stderr)
    if (LOGS / "write_paper.log").exists():
        for line in (LOGS / "write_paper.log").read_text().splitlines():
            if line.startswith("Warning:"):
                print(line, file=sys.stderr)
    if (REPORTS / "paper.pdf").exists():
        print(f"The paper is {REPORTS / 'paper.pdf'}", file=sys.stderr)
