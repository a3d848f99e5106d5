name: Check a pull request

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
    # This checks out the pull request as it would be merged.
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    - name: Install Tender
      # Name your server's version in place of latest.
      run: go install github.com/tenderfleet/tender/cmd/tender@latest

    - name: Validate
      run: tender validate -R -f fleet
    - name: Render
      run: tender render -f fleet --source fleet=. --kube-version 1.34 --output-dir "$RUNNER_TEMP/rendered"

    - name: Plan
      id: plan
      # GitHub gives a fork's pull request neither secrets nor the right to comment.
      if: github.event.pull_request.head.repo.full_name == github.repository
      env:
        TENDER_SERVER: ${{ vars.TENDER_SERVER }}
        TENDER_TOKEN: ${{ secrets.TENDER_REVIEWER_TOKEN }}
      # The exit code 1 says that something would change, and 2 that it would fail.
      run: tender plan -f fleet --sync fleet -o markdown > "$RUNNER_TEMP/plan.md" || test $? = 1
    - name: Comment
      if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
      env:
        GH_TOKEN: ${{ github.token }}
        NUMBER: ${{ github.event.pull_request.number }}
      run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/plan.md"
