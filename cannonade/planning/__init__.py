"""A suite, its prompts, the settings and the options become one frozen plan."""
