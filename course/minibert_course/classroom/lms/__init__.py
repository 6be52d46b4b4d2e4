"""A file for each learning management system."""
