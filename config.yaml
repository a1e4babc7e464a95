# Override any of these with `snakemake TARGET --config KEY=VALUE`. An unknown key is refused.

# cuda, emulated, or auto: cuda if the machine has NVIDIA's device nodes.
backend: auto

# smoke (seconds, for the emulator), small (fits a 4 GB GPU), standard (the paper's data sizes with
# fewer steps), paper, or auto: standard on a GPU and smoke in the emulator.
scale: auto

# A directory on tmpfs or fsdax, or a devdax device. auto is what pmem_apply set up, else /dev/shm.
pool: auto

# Beside a devdax pool, an fsdax directory for the baselines that need files. auto is pmem_apply's.
file_pool: auto

# The results directory. auto is results/HOST-BACKEND-SCALE.
out: auto

# Directories with workloads of your own, as a list or with commas.
# See docs/gpmbench/adding-a-workload.md.
workload_dirs: []
# The same for modes of your own; see docs/gpmbench/adding-a-mode.md.
mode_dirs: []

# A subset, as a list or with commas. The workloads are the keys of `sizes`.
workloads: all
modes: all # cap-fs, cap-mm, cap-tuned, gpm, gpm-ndp, gpm-eadr, cap-eadr, cpu

# leave, or switch: turn DDIO off for gpm and cap-tuned, and back on after. See docs/libgpm/pmem.md.
ddio: leave

# What trains the DNN: cudnn, own, or auto: cuDNN where it works.
dnn_kernels: auto

# The conventional log's partitions in Figure 11's headline. Other counts are measured beside it.
log_partitions: 1024

# Timed samples of each cell, after one warm-up. auto is 3, and on a GPU then as many more as it
# takes for an interval within 5%, for up to sampling_seconds.
repeats: auto
sampling_seconds: 3
seed: 1

# For `crashtest`: distinct power-loss images of each workload in each mode (the library's undo
# logs get 5 times as many, and its heaps about 30), and processes killed for each workload.
crash_images: 10000
crash_kills: 21

# Seconds that one cell may take, all its samples and checks included, or preparing one's inputs.
time_limit: 1800

# A recorded run's directory, or the name of one of ours, such as h200: build the reports from it
# and run nothing.
replay: null

# For `compare`: recorded runs' directories, as a list or with commas. Empty means those in
# results/reference.
compare: []

# For `speed` and `movement`: a directory on the disk to measure. Unset, it is the results directory.
disk: null

# For `allocators`: a graph file, read as bfs_graph is, in place of a generated road map, and the
# seconds that one case may take. Device malloc's slower cases are given up.
allocators_graph: null
allocators_limit: 0.5
# A CUDA header with an allocator of your own to compare; see docs/gpmbench/allocators.md.
allocators_header: null

# For `sharing`: files of cases in virbench's format, as a list or with commas.
# See docs/gpmbench/sharing.md.
# Unset, it has its own.
sharing_cases: null

# For `dedup`: 2 to 16 successive versions of your own data, oldest first, as a list or with commas.
# Each file may have up to 4 GiB.
dedup_files: null

# For `lobpcg`: a real symmetric Matrix Market file, in place of a generated Laplacian; how many of
# its lowest eigenvalues to find, up to 124; and the iterations after which a solve has failed.
lobpcg_matrix: null
lobpcg_count: 8
lobpcg_iterations: 10000
# The GPU memory that the matrix may take, such as 512MiB. Unset, the tiled solve gets a quarter of
# the matrix's size.
lobpcg_budget: null

# For `safe_subset`: a file of your own kernels, in place of the study's.
# See docs/gpmbench/safe_subset.md.
safe_subset_kernels: null

# For `scheduling`: a JSON file with a graph of your own tasks; see docs/gpmbench/scheduling.md.
scheduling_graph: null

# For `offload`: the watts that its model charges for a busy CPU core.
offload_core_watts: 10

# For `projection`: optane, dram, cxl or YAML files of your own, as a list or with commas.
media: [optane, dram, cxl]

# For `sweep`: a key of `sizes`, and its values, as a list or with commas. Unset, they are each
# workload's first size, and a quarter, a half and all of the scale's value.
sweep_size: null
sweep_values: null

# Also write each cell's answer, as read back from the pool, beside its JSON as .npy.
save_output: false

# Real inputs in place of the generated ones; docs/gpmbench/inputs.md has the formats.
bfs_graph: null
bfs_source: null # an id as the file writes it
hs_temp: null
hs_power: null
hs_steps: null
srad_image: null
dnn_data: null
cfd_mesh: null

# For bfs_graph and allocators_graph, where the file's content cannot tell.
graph_format: null # edges, konect, adjacency, dense, metis, ligra, dimacs, matrix-market or rodinia
graph_undirected: null # true: every arc also leads back

# For pmem_plan, pmem_apply and pmem_teardown; see docs/gpmbench/provisioning.md.
pmem_layout: devdax # or fsdax: the paper's stripe, which current drivers cannot pin
pmem_goal: interleaved # or keep: use the regions that Optane modules have now
pmem_regions: [] # as ndctl names them. Empty means one for devdax, and all for fsdax
pmem_size: null # of each new namespace, such as 64GiB. Unset, they share the free room
pmem_mount: /mnt/gpmbench
pmem_user: null # who runs the benchmarks. Unset: as last time, or else whoever called sudo
pmem_confirm: null # the code that a plan prints if it destroys anything

# Each workload's module in scripts/gpmbench/workloads says what its sizes mean.
sizes:
  kvs:
    smoke: { sets: 4096, batch: 8192, batches: 3 }
    small: { sets: 4194304, batch: 262144, batches: 3 }
    standard: { sets: 33554432, batch: 2097152, batches: 3 }
    paper: { sets: 33554432, batch: 2097152, batches: 25 }
  kvs_mixed:
    smoke: { sets: 4096, batch: 2048, batches: 2, preloaded: 16384 }
    small: { sets: 4194304, batch: 262144, batches: 3, preloaded: 2097152 }
    standard: { sets: 33554432, batch: 2097152, batches: 3, preloaded: 16777216 }
    paper: { sets: 33554432, batch: 2097152, batches: 5, preloaded: 16777216 }
  db_insert:
    smoke: { rows: 50000, transactions: 2 }
    small: { rows: 10000000, transactions: 1 }
    standard: { rows: 50000000, transactions: 1 }
    paper: { rows: 50000000, transactions: 1 }
  db_update:
    smoke: { rows: 100000, transactions: 2 }
    small: { rows: 10000000, transactions: 1 }
    standard: { rows: 50000000, transactions: 1 }
    paper: { rows: 50000000, transactions: 1 }
  dnn:
    smoke: { steps: 20, batch: 8 }
    small: { steps: 200, batch: 64 }
    standard: { steps: 500, batch: 64 }
    paper: { steps: 10000, batch: 64 }
  cfd:
    smoke: { cells: 1500, steps: 20 }
    small: { cells: 232536, steps: 200 }
    standard: { cells: 232536, steps: 500 }
    paper: { cells: 232536, steps: 5000 }
  blk:
    smoke: { options: 16384, rounds: 30 }
    small: { options: 33554432, rounds: 30 }
    standard: { options: 268435456, rounds: 30 }
    paper: { options: 268435456, rounds: 1024 }
  hs:
    smoke: { side: 128, steps: 120 }
    small: { side: 8192, steps: 120 }
    standard: { side: 16384, steps: 120 }
    paper: { side: 16384, steps: 4000 }
  bfs:
    smoke: { vertices: 20000 }
    small: { vertices: 6000000 }
    standard: { vertices: 24000000 }
    paper: { vertices: 24000000 }
  srad:
    smoke: { rows: 256, columns: 128, iterations: 3 }
    small: { rows: 32768, columns: 1024, iterations: 3 }
    standard: { rows: 131072, columns: 1024, iterations: 3 }
    paper: { rows: 131072, columns: 1024, iterations: 50 }
  ps:
    smoke: { arrays: 4, length: 40000, step: 2 }
    small: { arrays: 128, length: 1048576, step: 32 }
    standard: { arrays: 1024, length: 1048576, step: 32 }
    paper: { arrays: 1024, length: 1048576, step: 32 }
