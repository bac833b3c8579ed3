# Cannonade on your own Prefect server, from the installed package:
#
#   export PREFECT_API_URL=http://prefect.example.com:4200/api
#   cannonade worker cannonade &     # creates the pool; keys and CANNONADE_HOME are read here
#   prefect deploy --all             # in this folder
name: cannonade
pull: [] # The worker has the package installed, so there is no code to fetch.

deployments:
  - name: on-demand
    description: Run any suite from the form.
    entrypoint: cannonade.flows.deployed.suite_flow
    work_pool:
      name: cannonade
    parameters:
      suite: default-tests
      models: ["hf:HuggingFaceTB/SmolLM2-135M-Instruct"]

  - name: every-night
    description: Fails when a model is worse than in the accepted baseline. `cannonade schedules accept every-night` moves it.
    entrypoint: cannonade.flows.deployed.suite_flow
    work_pool:
      name: cannonade
    parameters:
      suite: default-tests
      models: ["hf:HuggingFaceTB/SmolLM2-360M-Instruct"]
      schedule: every-night
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
