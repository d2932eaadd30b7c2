"""Cox models as users hold them: fitted, saved or published."""
