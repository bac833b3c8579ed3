# Gates a pull request. Copy it to .github/workflows/, and commit beside your code:
#
#   evals/suites/, evals/prompts/    from `cannonade suites export support -o evals`
#   evals/baseline.json              from `cannonade runs show RUN --json`, for a run that you accept
#
# Set the repository variable CANNONADE_GIT_URL to where you cloned Cannonade from.
name: Model tests

on:
  pull_request:
    paths: ["evals/**"]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v8.1.0
      # The small install. For hf: models or cosine_similarity, remove --excludes and its file.
      - name: Install Cannonade
        env:
          CANNONADE_GIT_URL: ${{ vars.CANNONADE_GIT_URL }}
        run: |
          git clone --depth 1 "$CANNONADE_GIT_URL" "$RUNNER_TEMP/cannonade"
          cd "$RUNNER_TEMP/cannonade"
          uv tool install . --python 3.14 --compile-bytecode --constraints constraints.txt --excludes deployments/small-install-excludes.txt
          uv tool dir --bin >> "$GITHUB_PATH"
      - name: Run the suite
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
        run: >-
          cannonade run evals/suites/support.json -m openrouter:vendor/model
          --baseline evals/baseline.json --min-pass-rate 0.9 --max-cost 2
          --junit report.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: junit
          path: report.xml
