"""RLlib's base class and building blocks for PyTorch models."""
