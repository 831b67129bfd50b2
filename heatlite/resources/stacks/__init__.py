"""The types whose property is the template of a nested stack."""
