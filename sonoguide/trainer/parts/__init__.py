"""The pieces from which pages are made."""
