"""Running policies on fixed courses, and reporting the results."""
