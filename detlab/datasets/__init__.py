"""The pictures that the course trains and tests on: made from garments, or downloaded."""
