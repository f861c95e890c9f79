"""Stage 4, WHICH objects the sentences mean: with a file's hindsight, or from a stream's recent past."""
