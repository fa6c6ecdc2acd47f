- id: loop-guard
  name: loop guard
  description: Stop a commit that weakens a test or a check.
  entry: loop guard --base HEAD
  language: python
  pass_filenames: false
  always_run: true
