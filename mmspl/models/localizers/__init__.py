"""The localizer and its chunked inference."""
