"""Trials and environment runners on a Ray cluster. Ray is imported only when it is connected to."""
