"""Long, repeatable checks that lope loses nothing. Each module with a `main` is a campaign."""
