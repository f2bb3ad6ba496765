# Adds to all rules a param from which their jobs write records, and an input that reruns an outdated job.

from snakemake.io import apply_wildcards

from surrolab.pipeline.records import build_job_spec, select_triggers


def expand_paths(items, wildcards):
    """Return the paths of the inputs, outputs or logs for one job."""
    values = [item(wildcards) if callable(item) else apply_wildcards(item, wildcards) for item in items]
    return [Path(path) for value in values for path in (value if isinstance(value, list) else [value])]


def add_record(definition):
    params, inputs = dict(definition.params.items()), list(definition.input)

    def get_job_spec(wildcards):
        values = {name: value(wildcards) if callable(value) else value for name, value in params.items()}
        return build_job_spec(values, expand_paths(inputs, wildcards))

    def list_triggers(wildcards):
        (log,), outputs = expand_paths(definition.log, wildcards), expand_paths(definition.output, wildcards)
        # The packages of a conda environment are not this process's. The trigger "software-env" tracks them.
        checks_packages = not workflow.deployment_settings.deployment_method
        return select_triggers(log, get_job_spec(wildcards), outputs, checks_packages=checks_packages)

    definition.set_params(job_spec=get_job_spec)
    if workflow.is_main_process:
        definition.set_input(list_triggers)


for definition in workflow.rules:
    add_record(definition)
