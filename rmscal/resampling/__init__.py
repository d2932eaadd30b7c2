"""Plans, the optimism engine and its workers."""
