"""Callbacks that log an experiment to a tracking service."""
