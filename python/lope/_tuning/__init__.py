"""The engine under lope.tune."""
