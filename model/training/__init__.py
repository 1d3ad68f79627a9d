"""Training, and the synthetic songs that sketch learns from."""
