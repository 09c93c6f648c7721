"""Views of one result model."""
