"""The study's tables and plots, one module for each report."""
