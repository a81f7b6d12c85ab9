"""Files on disk and in object storage: inputs, outputs that appear whole, and key files."""
