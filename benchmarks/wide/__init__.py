"""Times every public call, from the user's data to the user's result, beside what it replaces."""
