"""Raw Affymetrix arrays: CEL files, and the layouts that say which cells make up a probe set."""
