"""Policies that choose the next move, their training, and Guide."""
