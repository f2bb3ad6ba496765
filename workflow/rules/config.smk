# The validated config: the defaults, overridden by study.yaml, then by --configfile, then by --config.
# The sources are parsed again here. Snakemake reads files as YAML 1.1, in which 1e-6 is a string, ignores duplicate
# keys, and passes every nested value of --config as a string.

import textwrap

from snakemake.utils import update_config

from surrolab.config.loading import parse_yaml, read_yaml, validate_config
from surrolab.config.models import StudyConfig
from surrolab.pipeline.script import exit_on_input_error

ROOT = Path(workflow.basedir)
CONFIG_FILES = [ROOT / "config/config.yaml", *Path().glob("study.yaml"), *workflow.overwrite_configfiles]


def read_study_config():
    merged = {}
    for path in CONFIG_FILES:
        update_config(merged, read_yaml(path))
    for argument in workflow.config_settings.config_args:
        key, _, text = argument.partition("=")
        value = workflow.config_settings.config[key]
        indented_text = textwrap.indent(text.strip("'\""), " ")  # Snakemake strips the quotes too
        document = f"{key}:\n{indented_text}"
        update_config(merged, parse_yaml(document, "--config") if isinstance(value, dict | list) else {key: value})
    return validate_config(merged, StudyConfig)


with exit_on_input_error():
    STUDY = read_study_config()

# Snakemake deploys and archives the config files that are declared to it.
if Path("study.yaml").is_file():

    configfile: "study.yaml"


config.update(STUDY.model_dump())
