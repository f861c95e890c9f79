"""MTCM: choosing tracks by language, with an Aligner and a Multi-Context Enhancer."""
