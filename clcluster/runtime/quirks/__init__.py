"""What is done about particular drivers' faults."""
