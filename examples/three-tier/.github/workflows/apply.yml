name: apply
on:
  pull_request: {types: [closed], branches: [main]}
permissions: {contents: read, actions: read}
concurrency: prod
jobs:
  apply:
    if: github.event.pull_request.merged
    runs-on: ubuntu-latest
    environment: prod
    env:
      OS_AUTH_TYPE: v3applicationcredential
      OS_AUTH_URL: ${{ vars.OS_AUTH_URL }}
      OS_APPLICATION_CREDENTIAL_ID: ${{ secrets.MEMBER_ID }}
      OS_APPLICATION_CREDENTIAL_SECRET: ${{ secrets.MEMBER_SECRET }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - run: pip install "$HEATLITE"
        env: {HEATLITE: "${{ vars.HEATLITE_PACKAGE }}"}
      - name: Fetch the plan that was reviewed
        run: |
          run=$(gh run list --workflow plan.yml --commit "$REVIEWED" --status success --limit 1 \
            --json databaseId --jq '.[0].databaseId')
          gh run download "$run" --name plan
        env:
          GH_TOKEN: ${{ github.token }}
          REVIEWED: ${{ github.event.pull_request.head.sha }}
      - run: ci/apply prod --remote
