"""Holds the measured figures of the README and docs/ to the record, results/reference/h200.

After a change to the record, this rewrites the figures, and lists what is left to do by hand:

    make figures

tests/docs/test_figures.py makes the same checks, and changes nothing.

Each page with figures has a function, in `readme`, `paper`, `library` or `studies`, that yields its
*phrases*. A phrase is a run of the page's words, with *fields* that are computed from the record:

    @page("docs/gpmbench/results.md")
    def results():
        gpm, tuned = (one("figure9", workload="cfd", mode=it) for it in ("gpm", "cap-tuned"))
        yield f"CFD takes {number(1e3 * gpm.seconds)} ms"
        yield Finding("`gpm` is ahead", gpm.seconds < tuned.seconds)

To add a figure, write its sentence on the page with a 0, declare the phrase, and run the command.
A `Finding` is a statement in words. If the record overturns it, rewrite it and its condition.
A number with a unit that is no measurement, such as a limit, goes in `not_measured`.
"""
