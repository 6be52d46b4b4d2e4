"""Pictures, widgets and messages for notebooks."""
