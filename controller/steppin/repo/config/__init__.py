"""steppin.yaml: its `settings` and their `schema`, `patterns` for paths, and label `selectors`."""
