"""Values as people write them, parsed by one set of rules for files and for HTTP."""
