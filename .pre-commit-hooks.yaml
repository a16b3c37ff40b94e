- id: cfgzip-check
  name: cfgzip check
  description: Check the repository's grammars and their examples
  # `language: rust` cannot install from a workspace.
  language: script
  entry: scripts/cfgzip check
  # Any file may be an example, or a schema that another refers to.
  pass_filenames: false
  always_run: true
