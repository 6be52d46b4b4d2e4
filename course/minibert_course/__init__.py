"""Everything about teaching minibert. Notebooks import from `minibert_course.notebook` alone."""
