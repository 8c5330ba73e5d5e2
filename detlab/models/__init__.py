"""The detectors. `catalogue.py` has the tables of their names and kinds."""
