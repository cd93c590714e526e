"""The routes, a file for each subject. Keys, size limits and failures are dealt with in `service.middleware`."""
