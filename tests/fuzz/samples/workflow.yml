on: push
jobs:
  test:
    strategy:
      matrix:
        python: ["3.11", 3.12]
        os: [ubuntu, macos]
        include:
          - {python: "3.13", os: ubuntu}
        exclude:
          - {python: "3.11", os: macos}
    steps:
      - run: pytest
