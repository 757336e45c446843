name: afflint
description: Check that Kubernetes workloads will schedule, before they are merged
branding:
  icon: check-circle
  color: blue

inputs:
  paths:
    description: Manifests, kustomizations and charts, separated by spaces or one a line. By default, what the config names.
    default: ""
  nodes:
    description: Cluster snapshots, separated by spaces or one a line
    default: ""
  config:
    description: The config file. By default, the nearest .afflint.yaml.
    default: ""
  base:
    description: >-
      Only what is new or worse since this is reported. `auto` finds it on pull_request, merge_group and push;
      `none` reports everything; a git revision stands for its merge base with the checkout.
    default: auto
  comment:
    description: Whether to post the report on the pull request, and keep it up to date
    default: "true"
  token:
    description: The token for the comment, and for fetching the base
    default: ${{ github.token }}
  install-only:
    description: Put afflint on the PATH for later steps, and check nothing
    default: "false"
  markdown-file:
    description: Where to write the Markdown report
    default: ""
  fail-on:
    description: The lowest severity that fails the step, as for --fail-on. By default, error.
    default: ""
  sarif-file:
    description: Where to write a SARIF report for code scanning
    default: ""
  args:
    description: More arguments, separated by spaces or one a line
    default: ""

outputs:
  errors:
    description: The number of errors
    value: ${{ steps.lint.outputs.errors }}
  warnings:
    description: The number of warnings
    value: ${{ steps.lint.outputs.warnings }}
  notes:
    description: The number of notes
    value: ${{ steps.lint.outputs.notes }}
  workloads:
    description: The number of workloads checked
    value: ${{ steps.lint.outputs.workloads }}

runs:
  using: composite
  steps:
    - id: release
      name: Look for a release binary
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" download

    - id: cache
      if: steps.release.outputs.found != 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.release.outputs.folder }}
        key: ${{ steps.release.outputs.cache-key }}

    - name: Build afflint
      if: steps.release.outputs.found != 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" build

    # Saved here, not at the end of the job, which a finding would fail.
    - if: steps.release.outputs.found != 'true' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.release.outputs.folder }}
        key: ${{ steps.release.outputs.cache-key }}

    - id: base
      name: Find the base
      if: inputs.install-only != 'true'
      shell: bash
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/action/base.sh"

    # This step renders what strangers propose, so it is given no token.
    - id: lint
      name: Run afflint
      if: inputs.install-only != 'true'
      shell: bash
      env:
        AFFLINT_FOLDER: ${{ steps.release.outputs.folder }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_NODES: ${{ inputs.nodes }}
        INPUT_CONFIG: ${{ inputs.config }}
        BASE_COMMIT: ${{ steps.base.outputs.commit }}
        INPUT_MARKDOWN_FILE: ${{ inputs.markdown-file }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        INPUT_ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/action/lint.sh"

    - name: Comment on the pull request
      if: ${{ !cancelled() && inputs.comment == 'true' && steps.lint.outputs.report != '' }}
      shell: bash
      env:
        REPORT: ${{ steps.lint.outputs.report }}
        CHECK_INPUTS: ${{ inputs.paths }} ${{ inputs.nodes }} ${{ inputs.config }} ${{ inputs.args }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/action/comment.sh"
