"""Starts the servers, runs the load tool against them, and holds the medians against the targets."""
