"""RLlib's module paths for model settings."""
