"""MiNQVIS: the gate, the dual memory, association and the training losses."""
