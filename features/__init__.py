"""The one feature module: the spec, value parsing, and the features that training and serving share. No I/O."""
