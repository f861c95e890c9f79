"""Readers for the annotation files that training and evaluation share."""
