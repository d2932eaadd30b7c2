"""Arrays in, arrays out: nothing here knows of data frames, formulas or results."""
