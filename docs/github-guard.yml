# Copy to .github/workflows/, and set the variable LOOPWRIGHT to a wheel or git URL of Loopwright.
name: guard
on: pull_request

permissions:
  actions: read # upload-sarif needs it in a private repository
  contents: read
  security-events: write

jobs:
  guard:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: pipx install "$LOOPWRIGHT"
        env:
          LOOPWRIGHT: ${{ vars.LOOPWRIGHT }}
      # To run the base's tests too, install the project and add --check "pytest -q".
      - run: loop guard --base "$BASE" --head HEAD --sarif > "$RUNNER_TEMP/guard.sarif"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
      - if: always()
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: ${{ runner.temp }}/guard.sarif
