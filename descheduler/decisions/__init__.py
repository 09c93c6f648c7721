"""The vocabulary that strategies, the evictor and the reports share."""
