"""The parts of the pages that show results: Runs, New run, Compare and Trends."""
