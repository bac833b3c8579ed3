"""The stages of a run. `stages` holds the Prefect tasks; the work itself needs no Prefect."""
