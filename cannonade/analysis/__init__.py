"""Summaries, intervals and comparisons: frames in, values out. docs/statistics.md explains the methods."""
