"""What is scored. Each statistic is defined once, for a batch of weighted samples."""
