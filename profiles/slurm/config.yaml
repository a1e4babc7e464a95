# See docs/gpmbench/cluster.md. The rules name their groups, and ask for a whole node and a GPU.
executor: slurm
jobs: 16
group-components: { build: 1000, prepare: 1000, crash: 1000, count: 1000 } # each is one job
default-resources:
  slurm_extra: "'--exclusive'"
  # slurm_partition: gpu
  # slurm_account: ours
  # constraint: h100

slurm-status-command: squeue # sacct needs accounting
slurm-init-seconds-before-status-checks: 2
slurm-pass-command-as-script: true
seconds-between-status-checks: 2
latency-wait: 60 # for a shared file system to show a node's files

# As in profiles/default, which --workflow-profile replaces.
cores: all
scheduler: greedy
quiet: [rules, host]
rerun-incomplete: true
nolock: true
