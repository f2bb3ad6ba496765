scheduler: greedy
# Each job's record under results/STUDY/records replaces the triggers "code", "params" and "input".
rerun-triggers: [mtime, software-env]
rerun-incomplete: true
# The workflow uses an fcntl lock instead, which the kernel releases when a run is killed.
nolock: true
show-failed-logs: true
