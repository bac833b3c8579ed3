"""Reading the label or number that an output states. The expected value is never consulted.

Every pattern is either linear in the output or applied to a bounded window of it.
"""
