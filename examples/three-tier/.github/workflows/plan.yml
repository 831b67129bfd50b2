name: plan
on: pull_request
permissions: {contents: read}
jobs:
  plan:
    runs-on: ubuntu-latest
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
      - run: ci/plan prod --remote
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json}
