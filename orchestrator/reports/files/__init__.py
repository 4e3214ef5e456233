"""Reports for other programs: CSV, JUnit and Markdown."""
