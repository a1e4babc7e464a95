"""The pipeline's jobs. The public interface is Snakemake's targets and settings."""
