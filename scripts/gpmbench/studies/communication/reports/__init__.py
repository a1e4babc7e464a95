"""The study's table and plot."""
