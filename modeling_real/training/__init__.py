"""Training for both systems: one loop, the data sets, and what REAL learns from."""
