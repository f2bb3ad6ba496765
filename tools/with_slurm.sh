#!/usr/bin/env bash
# Run a command, as root, with a temporary single-node SLURM cluster. It needs Debian's slurm-wlm, munge and iproute2.
# The daemons run in separate namespaces, with loopback as the only network, and exit with the command.
# It has 2 CPUs and no accounting database. It enforces memory limits, and the partition `urgent` preempts `all`.
set -euo pipefail
if [[ ${1:-} != --inside ]]; then
    exec unshare --net --uts --mount bash "$0" --inside "$@"
fi
shift

state_directory=$(mktemp -d)
chmod 755 "$state_directory"
daemon_pids=()
trap 'kill "${daemon_pids[@]}"; wait; umount /etc/slurm; rm -rf "$state_directory"' EXIT
start_daemon() {
    "$@" &>"$state_directory/$1.log" &
    daemon_pids+=($!)
}
wait_until() {
    for _ in {1..150}; do "$@" && return; sleep 0.2; done
    tail "$state_directory"/*.log >&2
    return 1
}
is_node_idle() { [[ $(sinfo --noheader --format %t 2>/dev/null) == idle ]]; }

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # name lookups fail where 127.0.0.1 is the only address
mount --bind "$state_directory" /etc/slurm  # the job step ignores SLURM_CONF

cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=5
JobAcctGatherParams=OverMemoryKill
SlurmUser=root
AuthInfo=socket=$state_directory/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state_directory/controller
SlurmdSpoolDir=$state_directory/node
SlurmctldPidFile=$state_directory/controller.pid
SlurmdPidFile=$state_directory/node.pid
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MinJobAge=3600
CONF
mkdir "$state_directory/controller" "$state_directory/node"
mungekey --create --keyfile "$state_directory/munge.key"
start_daemon munged --foreground --key-file="$state_directory/munge.key" --socket="$state_directory/munge.socket" \
    --pid-file="$state_directory/munge.pid" --seed-file="$state_directory/munge.seed"
wait_until test -S "$state_directory/munge.socket"
start_daemon slurmctld -D
start_daemon slurmd -D
wait_until is_node_idle
SURROLAB_TEST_SLURM=1 "$@"
