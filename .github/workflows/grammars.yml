name: grammars
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          check-artifacts: "true"
          compare-with: ${{ github.event.pull_request.base.sha }}
