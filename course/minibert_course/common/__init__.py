"""What every layer uses: the syllabus, the course's files, zips, transactions and HTML pages."""
