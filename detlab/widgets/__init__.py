"""Widgets that run in a notebook."""
