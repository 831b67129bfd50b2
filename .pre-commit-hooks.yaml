- id: heatlite-validate
  name: Validate Heat templates
  description: Reports every fault of each changed template. Other YAML and JSON files are passed over.
  entry: heatlite validate --skip-other-files
  language: python
  files: \.(ya?ml|json|template|hot)$
