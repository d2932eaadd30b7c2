"""Cox regression on arrays: its fit, its subjects, and its refits."""
