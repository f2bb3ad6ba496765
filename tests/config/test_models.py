import json
import subprocess
import sys

import pytest
import yaml

from surrolab import InputError
from surrolab.config.bundle import BUNDLE
from surrolab.config.loading import parse_yaml, read_yaml, validate_config
from surrolab.config.models import JobConfig, StudyConfig, SuggestPlan

DEFAULTS = read_yaml(BUNDLE / "config/config.yaml")
MINIMAL_JOB = {"command": "simulate", "variables": {"x": [0, 1]}, "objectives": {"y": "minimize"}, "budget": 3}


def merge_mappings(base, overrides):
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: merge_mappings(base.get(key), value) for key, value in overrides.items()}


def build_study(text):
    return validate_config(merge_mappings(DEFAULTS, parse_yaml(text, "")), StudyConfig)


def build_job(text):
    return validate_config(MINIMAL_JOB | parse_yaml(text, ""), JobConfig)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sede: 1", "Unknown key in the top level: 'sede'. Did you mean 'seed'"),
        ("race: {budgte: 3}", "Unknown key in race: 'budgte'. Did you mean 'budget'"),
        ("race: {optimizers: [random, {methd: x}]}", r"race.optimizers\[1\]: 'methd'. Did you mean 'method'"),
        ("race: {optimizers: [random, {name: x}]}", r"race.optimizers\[1\]: the key 'method' is required"),
        ("race: {optimizers: [random, [x]]}", r"race.optimizers\[1\]: expected a string or a mapping, got \['x'\]"),
        ("race: {optimizers: [random]}", "race: expected at least 2 `optimizers`"),
        ("race: {budget: -3}", "race.budget: expected at least 1, got -3"),
        ("race: {budget: 2.5}", "race.budget: expected an integer, got 2.5"),
        ("race: {block: true}", "race.block: expected a number, got True"),
        ("ranking: {alpha: .nan}", "ranking.alpha: expected a finite number"),
        ("race: {optimizers: [a, {method: b, name: 1e3}]}", "name: expected a string, but YAML read 1000.0. Put it in"),
        ("race: {problems: [{source: branin, maximize: true}]}", "`maximize` applies only to a user-defined function"),
        ("race: {problems: [{source: 'a.py:f', objectives: 2}]}", "either `bounds` or `variables`"),
        ("sections: [tree]", "Did you mean 'trees'"),
        ("sections: [trees, trees]", "sections: expected unique items, got 'trees' more than once"),
        ("uncertainty: {comparisons: {sizes: [201]}}", "sizes: expected a size of at most 200"),
        ("advice: {table: concrete, target: y}", "advice: the key 'direction' is required with `table`"),
        ("study: ../elsewhere", "study: expected .* got '../elsewhere'"),
        ("study: Template", "study: expected .* got 'Template'"),
    ],
)
def test_study_config_names_invalid_key(text, message):
    with pytest.raises(InputError, match=message):
        build_study(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variables: {x: {lo: 1}}", "Unknown key in variables.x: 'lo'. Did you mean 'low'"),
        ("variables: {x: [1]}", "variables.x: expected at least 2 item"),
        ("variables: {x: {step: 0}}", "variables.x.step: expected more than 0, got 0"),
        ("command: ' '", "command: expected a program"),
        ("timeout: 0 s", "timeout: expected more than 0"),
        ("retry: {wait: soon}", "retry.wait: expected seconds, .* got 'soon'"),
    ],
)
def test_job_config_names_invalid_key(text, message):
    with pytest.raises(InputError, match=message):
        build_job(text)


@pytest.mark.parametrize(
    ("duration", "seconds"), [("90", 90), ("90 s", 90), ("40min", 2400), ("1.5 h", 5400), ("1 d", 86400)]
)
def test_job_config_converts_duration_to_seconds(duration, seconds):
    assert build_job(f"timeout: {duration}").timeout == seconds


def test_job_config_keeps_types_of_variables():
    variables = build_job("variables: {a: 28, b: '28', c: {choices: [1, 1.5, true, x]}, d: {log: yes}}").variables
    assert json.dumps(variables) == '{"a": 28, "b": "28", "c": {"choices": [1, 1.5, true, "x"]}, "d": {"log": true}}'


def test_study_config_converts_integral_values_to_int():
    benchmark = build_study("race: {budget: 1e3, repetitions: '7'}").race
    assert (repr(benchmark.budget), repr(benchmark.repetitions)) == ("1000", "7")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", [*BUNDLE.glob("config/*.yaml"), *BUNDLE.glob("examples/*/study.yaml")], ids=str)
def test_study_config_dump_equals_pyyaml_for_bundled_file(path):
    expected = merge_mappings(DEFAULTS, yaml.safe_load(path.read_bytes()))
    dump = build_study(path.read_text()).model_dump(exclude_unset=True)
    assert json.dumps(dump, sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize("model", [StudyConfig, JobConfig, SuggestPlan])
def test_models_forbid_unknown_keys_and_describe_every_key(model):
    schema = model.model_json_schema()
    for definition in [schema, *schema["$defs"].values()]:
        if "properties" in definition:
            assert definition["additionalProperties"] is False, definition["title"]
            assert [
                key for key, field in definition["properties"].items() if not {"description", "$ref"} & set(field)
            ] == []


@pytest.mark.parametrize("module", ["surrolab.cli.main", "surrolab.pipeline.script", "surrolab.benchmarking.runner"])
def test_import_does_not_load_pydantic(module):
    subprocess.run([sys.executable, "-c", f"import sys, {module}; assert 'pydantic' not in sys.modules"], check=True)
