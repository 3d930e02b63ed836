"""What the Python suites share. Put `tests/e2e` on the path, and load `support.fixtures` as a pytest plugin."""
