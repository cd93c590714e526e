"""Files in and out: reading and writing tables, inferring a spec, import, export, and pricing a file."""
