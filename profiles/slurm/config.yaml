# For `--profile profiles/slurm`; docs/clusters.md explains it. Memory is in MB and time in minutes. Every job computes on
# one thread. A failed job is retried twice, with two and three times the memory and the runtime.
executor: slurm
jobs: 200
retries: 2
latency-wait: 60

default-resources:
  mem_mb: 1500 * attempt
  runtime: 20 * attempt
  # slurm_account: my_account
  # slurm_partition: my_partition

set-resources:
  run_optimizer: {mem_mb: 2000 * attempt, runtime: 120 * attempt}
  score_runs: {mem_mb: 3000 * attempt}
  analyze_runs: {mem_mb: 3000 * attempt}
  export_runs: {mem_mb: 3000 * attempt}
  validate_surrogates: {runtime: 60 * attempt}
  count_comparisons: {mem_mb: 3000 * attempt, runtime: 60 * attempt}
  simulate_landscape: {mem_mb: 2000 * attempt, runtime: 60 * attempt}
  judge_table: {mem_mb: 2000 * attempt}
  rank_surrogates: {mem_mb: 2000 * attempt, runtime: 60 * attempt}
  train_ensembles: {mem_mb: 8000 * attempt, runtime: 1200}
  prove_optima: {runtime: 60 * attempt}
  # Timed, so it runs on an exclusive node. The time limits of one job's solves sum to at most 20 hours.
  solve_ensembles: {mem_mb: 8000 * attempt, runtime: 1380, slurm_extra: "'--exclusive'"}

set-threads:
  solve_ensembles: 1

# These take seconds, so they are submitted as one job.
groups:
  score_runs: analysis
  rank_optimizers: analysis
  draw_race: analysis
