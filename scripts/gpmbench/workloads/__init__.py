"""One module for each workload, named as the workload and defining `WORKLOAD`."""
