"""How the workflow merges study.yaml, --configfile and --config."""


def test_config_sources_are_merged_in_order_as_yaml_1_2(workspace):
    study = """
    sections: [race]
    race: {optimizers: [random, {method: random, name: NO}], problems: [branin], repetitions: 2, block: 1}
    """
    (workspace.path / "study.yaml").write_text(study)
    (workspace.path / "overrides.yaml").write_text("race: {repetitions: 010, block: 2}")  # 8 in YAML 1.1
    jobs = workspace.list_planned_jobs("--configfile", "overrides.yaml", "--config", "race={block: 3}")
    assert {job[-1] for job in jobs if job.startswith("run_optimizer/main/no-")} == {"0", "1", "2", "3"}


def test_nested_config_argument_is_parsed_with_types(workspace):
    argument = "race={optimizers: [random, {method: nsga2, options: {population: 4}}], problems: [srn], block: 10}"
    target = "results/default/races/main/runs/nsga2/srn/0.parquet"
    workspace.run_surrolab("run", target, "--cores", "1", "--config", "sections=[race]", argument)
    assert (workspace.path / target).exists()


def test_races_inherit_keys_from_race(workspace):
    study = """
    sections: [race]
    race:
      optimizers: [random, evolution]
      problems: [{source: bbob, options: {functions: 1-2, dimension: 2}}]
      block: 10
    races: {first: {}, second: {problems: [branin]}}
    """
    (workspace.path / "study.yaml").write_text(study)
    jobs = {job.removeprefix("run_optimizer/") for job in workspace.list_planned_jobs() if "/random/" in job}
    assert jobs == {"first/random/bbob.1/0", "first/random/bbob.2/0", "second/random/branin/0"}
