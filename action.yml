name: cfgzip
description: Check grammars for constrained decoding, with findings on the lines of a pull request
inputs:
  args:
    description: Further arguments of `cfgzip check`, separated by spaces, such as `--deny warnings`
    default: ""
  config:
    description: The path of cfgzip.toml, if it is not at the root of the repository
    default: ""
  check-artifacts:
    description: Whether a committed artifact that is stale fails the job
    default: "false"
  compare-with:
    description: A commit to compare the grammars of cfgzip.toml with, such as the base of the pull request
    default: ""
  fail-on:
    description: Which changes of meaning fail the job, `lost` strings or `any`
    default: lost
runs:
  using: composite
  steps:
    - id: sources
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.* compiler runtime -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "digest=$digest" >>"$GITHUB_OUTPUT"
        echo "installed=$PWD/target/installed" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.sources.outputs.installed }}
        key: cfgzip-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.digest }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/cfgzip" --version'
    # Saved before the check, so that a failing pull request does not build it again.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.sources.outputs.installed }}
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action"'
      env:
        ARGS: ${{ inputs.args }}
        CONFIG: ${{ inputs.config }}
        CHECK_ARTIFACTS: ${{ inputs.check-artifacts }}
        COMPARE_WITH: ${{ inputs.compare-with }}
        FAIL_ON: ${{ inputs.fail-on }}
