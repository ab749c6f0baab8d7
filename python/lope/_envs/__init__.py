"""Python's environments, as the library steps them: see src/env/external.h."""
