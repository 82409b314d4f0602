"""Labelled slices on disk: choosing the planes, writing a set and reading it back."""
