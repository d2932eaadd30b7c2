"""All in which one kind of regression differs from another."""
