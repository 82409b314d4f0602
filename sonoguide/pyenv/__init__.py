"""Gymnasium environments and the belief that they observe."""
