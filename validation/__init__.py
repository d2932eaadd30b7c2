"""The evidence: rmscal against R, and against published figures."""
