"""Files in and out: one module for each format. Every table comes in through `read`."""
