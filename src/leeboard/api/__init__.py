"""One typed function for each command. Import them from `leeboard` itself."""
