"""The models and the engine: arrays in, arrays out. Importing this package loads no model and no torch."""
