# From data and problem definitions to a paper. docs/architecture.md explains the stages.

from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/config.smk"
include: "workflow/rules/common.smk"
include: "workflow/rules/races.smk"


for section in config["sections"]:

    include: f"workflow/rules/{section}.smk"


include: "workflow/rules/paper.smk"
include: "workflow/rules/records.smk"


rule all:
    default_target: True
    input:
        rules.write_paper.output,
