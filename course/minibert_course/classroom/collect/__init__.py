"""Taking in submissions: whose each file is, and when it came."""
