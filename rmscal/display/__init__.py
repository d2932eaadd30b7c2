"""Tables to text, HTML and Axes. Nothing here computes a statistic."""
