"""The lessons' own data sets, their downloads, and stand-ins for when there is no network."""
