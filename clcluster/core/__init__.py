"""Errors, array types, validation, host memory and progress. Nothing here knows a device."""
