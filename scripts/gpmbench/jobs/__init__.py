"""What the rules run: `python -m gpmbench.jobs.NAME ARGUMENTS_AS_JSON LOG`."""
