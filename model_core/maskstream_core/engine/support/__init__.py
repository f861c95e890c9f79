"""What every stage may use. None of it knows about objects."""
