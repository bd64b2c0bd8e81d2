"""The `paper-repro` plugin: a paper's claims, held against experiments."""
