"""The lessons' interactive views."""
