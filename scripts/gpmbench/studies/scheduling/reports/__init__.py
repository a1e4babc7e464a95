"""The study's tables and plots."""
