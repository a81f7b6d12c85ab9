"""The files that the commands read and write. A fault in one raises ValueError or OSError."""
