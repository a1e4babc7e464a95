# The machine of results/reference/h200: DRAM under tmpfs, behind PCIe 5.0 x16. It checks the method.
# Each source names a row of that run's movement_fits.tsv. No value comes from a workload.
compare_with: h200
block_bytes: { value: 64, source: A cache line. }
sequential_gbps: { value: 51.1, source: "store_queued, large sizes." }
unaligned_gbps: { value: 12.8, source: "scatter_16MiB, whose stores each fill part of a line." }
random_gbps:
  value: 9.62
  source: scatter_256MiB. Our kernels order their stores by address, so they stay in such a window.
random_write_bytes: { value: 16, source: The size of scatter's stores. }
file_gbps: { value: 6.21, source: fsync. }
mapped_gbps: { value: 12.0, source: flush. }
kernel_step_us: { value: 5.84, source: "store_queued, small sizes." }
dma_step_us: { value: 11.9, source: d2h_pool. }
file_step_us: { value: 17.7, source: fsync. }
mapped_step_us: { value: 17.2, source: flush. }
